# The site. Paths are relative to nbs/. The sidebar follows the folders: a page's place is the `order` in its
# title cell, and a package takes the title and the place of its index page.
format:
  html:
    theme: [cosmo, styles.scss]
    toc: true
    html-math-method: mathml  # needs no script from the network
    grid:
      body-width: 960px
      margin-width: 180px

wrap: preserve
filters: [readme.lua, imports.lua]

website:
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 2
    contents:
      - index.ipynb
      - section: Guides
        contents: guide/*
      - section: The study
        contents: study/*
      - auto: library
