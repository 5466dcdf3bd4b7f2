-- A cell that ends in `explore` stores frames beside its picture (library/inspection/frames.ipynb).
-- Here they become a slider above that picture, which sliders.html moves, and a link to the notebook.
if not quarto.doc.is_format("html") or not quarto.doc.input_file:match("%.ipynb$") then
  return {}
end

local FRAMES = "application/vnd.obtrees.frames+json"
local SLIDER = [[<label>%s <input type="range" min="0" max="%d" value="%d" autocomplete="off"> <output></output></label>]]
local NOTE = [[<p class="notebook">The slider moves through pictures that were drawn beforehand%s. To change
anything else, <a data-notebook="%s" download>download this notebook</a>, or run <code>make lab</code> in a clone
and open <code>nbs/%s</code>.</p>]]

local relative = pandoc.path.make_relative(quarto.doc.input_file, quarto.project.directory)
local source <close> = assert(io.open(pandoc.path.join({ quarto.project.directory, "..", "nbs", relative }), "rb"))
local notebook = source:read("a")
if not notebook:find('"' .. FRAMES .. '": {', 1, true) then
  return {}
end

local frames_by_cell = {}
for _, cell in ipairs(pandoc.json.decode(notebook, false).cells) do
  for _, output in ipairs(cell.outputs or {}) do
    frames_by_cell[cell.id] = (output.data or {})[FRAMES]
  end
end

local copy = pandoc.path.join({ quarto.project.output_directory, relative })
pandoc.system.make_directory(pandoc.path.directory(copy), true)
local target <close> = assert(io.open(copy, "wb"))
target:write(notebook)

local function escaped(text)
  return (text:gsub("&", "&amp;"):gsub("<", "&lt;"))
end

function Div(cell)
  local frames = frames_by_cell[cell.identifier:gsub("^cell%-", "")]
  if frames then
    local control = pandoc.RawBlock("html", SLIDER:format(escaped(frames.name), #frames.labels - 1, frames.start))
    local data = { class = "slider", ["data-labels"] = pandoc.json.encode(frames.labels), ["data-strip"] = frames.strip }
    local held = frames.held == "" and "" or ", with " .. escaped(frames.held)
    cell.content:insert(#cell.content, pandoc.Div(control, data))
    return { cell, pandoc.RawBlock("html", NOTE:format(held, pandoc.path.filename(relative), relative)) }
  end
end
