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
    left:
      - { text: Course, href: learn/index.ipynb }
      - { text: Guides, href: guide/your_own_table.ipynb }
      - { text: Study, href: study/1_accuracy.ipynb }
      - { text: Reference, href: reference/index.md }
      - { text: Library, href: library/index.ipynb }
  # Quarto renders a sidebar afresh for every page, so one that listed all pages would double the build's time.
  sidebar:
    - id: tutorial
      style: floating
      collapse-level: 1
      contents:
        - index.ipynb
        - auto: learn
        - { section: Guides, contents: guide/* }
        - { section: The study, contents: study/* }
    - { id: reference, contents: [auto: reference] }
    - { id: library, contents: library/*.ipynb }
    - { id: tables, contents: [library/index.ipynb, auto: library/tables] }
    - { id: core, contents: [library/index.ipynb, auto: library/core] }
    - { id: hard, contents: [library/index.ipynb, auto: library/hard] }
    - { id: sums, contents: [library/index.ipynb, auto: library/sums] }
    - { id: soft, contents: [library/index.ipynb, auto: library/soft] }
    - { id: inspection, contents: [library/index.ipynb, auto: library/inspection] }
    - { id: export, contents: [library/index.ipynb, auto: library/export] }
    - { id: report, contents: [library/index.ipynb, auto: library/report] }
    - { id: study, contents: [library/index.ipynb, auto: library/study] }
    - { id: cli, contents: [library/index.ipynb, auto: library/cli] }
