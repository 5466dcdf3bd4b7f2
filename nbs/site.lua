-- What the site adds to the notebooks. In Jupyter and in the README none of it applies.
if not quarto.doc.is_format("html") then
  return {}
end

-- Quarto loads RequireJS and jQuery from a CDN for any page with an HTML output. Ours are plain tables.
local function without_outside_scripts(meta)
  local function strip(raw)
    raw.text = raw.text:gsub('<script src="https://[^>]*></script>', "")
    raw.text = raw.text:gsub("<script[^>]*>define%('jquery'.-</script>", "")
    return raw
  end
  for i, include in ipairs(meta["header-includes"] or {}) do
    meta["header-includes"][i] = include:walk({ RawBlock = strip })
  end
  return meta
end

-- A figure links to its own file. site.html shows it at full size in place.
local function enlargeable(image)
  return pandoc.Link(image, image.src, "Enlarge", { class = "enlarge" })
end

-- Copy this page's notebook into the site, and return its file name.
local function publish_notebook()
  local project, page = quarto.project.directory, quarto.doc.input_file
  local relative = pandoc.path.make_relative(page, project)
  local copy = pandoc.path.join({ quarto.project.output_directory, relative })
  local source <close> = assert(io.open(pandoc.path.join({ project, "..", "nbs", relative }), "rb"))
  pandoc.system.make_directory(pandoc.path.directory(copy), true)
  local target <close> = assert(io.open(copy, "wb"))
  target:write(source:read("a"))
  return relative
end

local STILL = [[<p class="still">The picture below is a still. In Jupyter it is live, with controls to move:
<a data-notebook="%s" download>download this notebook</a>, or run <code>make lab</code> in a clone and open
<code>nbs/%s</code>.</p>]]

local function is_heading(block, text)
  return block.t == "Header" and pandoc.utils.stringify(block):match(text)
end

-- Say under "Explore" where the widget runs, and fold each "Solution" up to the next heading.
local function sections(doc)
  local blocks, folded = pandoc.Blocks({}), false
  for _, block in ipairs(doc.blocks) do
    if folded and block.t == "Header" then
      blocks:insert(pandoc.RawBlock("html", "</details>"))
      folded = false
    end
    if is_heading(block, "^Solution$") then
      blocks:insert(pandoc.RawBlock("html", '<details class="solution"><summary>Solution</summary>'))
      folded = true
    else
      blocks:insert(block)
    end
    if is_heading(block, "^Explore") then
      local notebook = publish_notebook()
      blocks:insert(pandoc.RawBlock("html", STILL:format(pandoc.path.filename(notebook), notebook)))
    end
  end
  if folded then
    blocks:insert(pandoc.RawBlock("html", "</details>"))
  end
  doc.blocks = blocks
  return doc
end

return { { Meta = without_outside_scripts, Image = enlargeable, Pandoc = sections } }
