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

-- A figure links to its own file. scripts.html shows it at full size in place.
local function enlargeable(image)
  return pandoc.Link(image, image.src, "Enlarge", { class = "enlarge" })
end

-- The text of a Markdown image describes it, as in Jupyter, and is no caption. A cell's `fig-cap` is one.
local function uncaptioned(figure)
  local image = figure.content[1].content[1]
  if image and image.t == "Image" and not image.attributes["fig-alt"] then
    image.attributes["fig-alt"], image.caption = pandoc.utils.stringify(image.caption), {}
    return pandoc.Para({ image })
  end
end

local function is_heading(block, text)
  return block.t == "Header" and pandoc.utils.stringify(block):match(text)
end

-- Fold each "Solution" up to the next heading.
local function folded_solutions(doc)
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
  end
  if folded then
    blocks:insert(pandoc.RawBlock("html", "</details>"))
  end
  doc.blocks = blocks
  return doc
end

return {
  { Figure = uncaptioned },
  { Meta = without_outside_scripts, Image = enlargeable, Pandoc = folded_solutions },
}
