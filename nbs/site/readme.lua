-- In README.md, links lead to the pages in the repository, since no site is hosted.
function Link(link)
  if quarto.doc.is_format("gfm") and (link.target:match("^[%w_/]+%.ipynb") or link.target:match("^reference/")) then
    link.target = "nbs/" .. link.target
    return link
  end
end
