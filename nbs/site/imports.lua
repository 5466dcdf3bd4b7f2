-- On the site, a cell that only imports is folded away, so that a page opens with its idea.
local function only_imports(code)
  for line in code:gmatch("[^\n]+") do
    if not (line:match("^import ") or line:match("^from ") or line:match("^    [%w_]+,$") or line == ")") then
      return false
    end
  end
  return true
end

local summary = "Imports"

function CodeBlock(block)
  if quarto.doc.is_format("html") and block.classes:includes("cell-code") and only_imports(block.text) then
    block.attributes["code-fold"], block.attributes["code-summary"] = "true", summary
    summary = "More imports"
    return block
  end
end
