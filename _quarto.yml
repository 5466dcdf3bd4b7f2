# The site. Paths are relative to nbs/. Add each new notebook to the sidebar, in reading order.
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
        contents:
          - guide/your_own_table.ipynb
          - guide/reading_a_tree.ipynb
          - guide/deploying.ipynb
          - guide/benchmarks.ipynb
      - section: The study
        contents:
          - study/1_accuracy.ipynb
          - study/2_specialization.ipynb
          - study/3_time.ipynb
          - study/4_hardening.ipynb
          - study/5_singularities.ipynb
          - study/6_sparsity.ipynb
          - study/7_verdict.ipynb
          - study/8_add_your_own.ipynb
      - section: The library
        contents:
          - section: Hard trees
            contents:
              - library/tree.ipynb
              - library/routing.ipynb
              - library/plain_tao.ipynb
              - library/scaling.ipynb
              - library/groups.ipynb
              - library/solver.ipynb
              - library/thresholds.ipynb
              - library/problem.ipynb
              - library/care.ipynb
              - library/tao.ipynb
              - library/pruning.ipynb
              - library/starts.ipynb
              - library/growth.ipynb
              - library/refinement.ipynb
              - library/synthetic.ipynb
              - library/search.ipynb
              - library/pilot.ipynb
              - library/finishing.ipynb
              - library/hard.ipynb
              - library/tuning.ipynb
          - section: High effort
            contents:
              - library/teacher.ipynb
              - library/effort.ipynb
          - section: Soft trees
            contents:
              - library/soft_module.ipynb
              - library/soft_routing.ipynb
              - library/soft_fused.ipynb
              - library/soft_training.ipynb
              - library/soft.ipynb
              - library/soft_pruning.ipynb
              - library/hardening.ipynb
              - library/costs.ipynb
          - section: Reading a tree
            contents:
              - library/named.ipynb
              - library/rules.ipynb
              - library/text.ipynb
              - library/style.ipynb
              - library/diagram.ipynb
              - library/drawing.ipynb
              - library/browser.ipynb
              - library/explanation.ipynb
              - library/moves.ipynb
              - library/leaf_search.ipynb
              - library/counterfactuals.ipynb
          - section: Saving and exporting
            contents:
              - library/json_arrays.ipynb
              - library/storage.ipynb
              - library/sql_cells.ipynb
              - library/sql_export.ipynb
              - library/onnx_graph.ipynb
              - library/onnx_export.ipynb
          - section: Data
            contents:
              - library/datasets.ipynb
              - library/columns.ipynb
              - library/encoding.ipynb
              - library/dialects.ipynb
              - library/cells.ipynb
              - library/layout.ipynb
              - library/targets.ipynb
              - library/tables.ipynb
              - library/folds.ipynb
          - section: Running the study
            contents:
              - library/study_data.ipynb
              - library/study_design.ipynb
              - library/study_keys.ipynb
              - library/study_store.ipynb
              - library/study_runner.ipynb
              - library/study_clock.ipynb
              - library/study_checks.ipynb
              - library/study_plots.ipynb
              - library/study_topics.ipynb
              - library/widgets.ipynb
              - library/report.ipynb
              - library/comparison.ipynb
          - section: Foundations
            contents:
              - library/api.ipynb
              - library/arrays.ipynb
              - library/blas.ipynb
              - library/files.ipynb
              - library/base.ipynb
              - library/commands.ipynb
              - library/cli.ipynb
