# nbdev reads only this file. The site is configured in the _quarto.yml at the top of the repository.
project:
  type: website
  output-dir: _docs

metadata-files: [nbdev.yml, ../_quarto.yml]
