-- In README.md, links lead to the notebooks in the repository, since no site is hosted.
function Link(link)
  if quarto.doc.is_format("html") and not quarto.doc.is_format("gfm") then
    return nil
  elseif link.target:match("^http://localhost") then
    return link.content
  elseif link.target:match("^[%w_/]+%.ipynb") then
    link.target = "nbs/" .. link.target
    return link
  end
end
