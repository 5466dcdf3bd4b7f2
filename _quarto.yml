# The site. Paths are relative to nbs/. The sidebar follows the folders: a page's place is the `order` in
# its title cell, and a package takes the title and the place of its index page.
format:
  html:
    theme: [cosmo, site/styles.scss]
    css: site/font/math.css
    toc: true
    notebook-view: false
    notebook-links: false
    include-after-body: [site/scripts.html, site/sliders.html, site/search.html]
    html-math-method: mathml  # needs no script from the network
    grid:
      body-width: 960px
      sidebar-width: 210px
      margin-width: 150px
      gutter-width: 1.2rem

wrap: preserve
filters: [site/readme.lua, site/imports.lua, site/pages.lua, site/sliders.lua]

website:
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - auto: learn
      - section: Guides
        contents: guide/*
      - section: The study
        contents: study/*
      - auto: reference
      - auto: library
