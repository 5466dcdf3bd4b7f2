# nbdev reads only this file. The site is configured in the _quarto.yml at the top of the repository.
project:
  type: website
  output-dir: _docs
  resources: [site/font/LICENSE.txt]

metadata-files: [nbdev.yml, ../_quarto.yml]
