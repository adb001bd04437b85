# Jupyter Book's settings. docs/recording.md explains how pages get their outputs.
title: From NumPy to cuDNN
author: The gpubook authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", dist, docs, environment, my-book, src, tests]

execute:
  execute_notebooks: "off" # `gpubook build` and `gpubook record` execute; Sphinx never does
  timeout: 300 # the seconds after which they take a cell to be hung

latex:
  use_jupyterbook_latex: false # the book has no PDF

parse:
  myst_enable_extensions: [amsmath, dollarmath, linkify]

sphinx:
  config:
    # Jupyter Book's own list has Thebe, which puts a script error and a CDN's address on each page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - gpubook.publish
    myst_heading_anchors: 4
    myst_dmath_double_inline: true
    myst_dmath_allow_labels: false # as in JupyterLab, "(1)" after an equation is just text
    myst_linkify_fuzzy_links: false # or "setup.py" would become a link
    nb_render_markdown_format: myst
    nb_merge_streams: true
    html_static_path: [book/_static]
    html_css_files: [frame.css, gpubook.css, rungs.css, launch.css]
    html_js_files: [[gpubook.js, { defer: defer }]]
    html_favicon: book/_static/ladder.svg
    html_context: { default_mode: auto } # without this the theme logs an error on a first visit
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: [] # without this the menu does not open on a phone
      search_bar_text: Search the book
      show_toc_level: 2
      toc_title: On this page
      pygments_light_style: a11y-high-contrast-light
      pygments_dark_style: github-dark-high-contrast
      back_to_top_button: false
      use_fullscreen_button: false
