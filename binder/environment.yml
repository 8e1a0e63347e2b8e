# Binder lays this over its base environment. postBuild then installs the project itself.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  # As in the base environment of repo2docker 2026.4, so that its server stays as it is.
  - jupyterlab=4.4.9
  - ipython=9.6.0
  - ipywidgets=8.1.7
  # The base has 7.0.1, in which a widget's thread cannot send a message.
  - ipykernel=7.4.0
  # For the notebooks on PyTorch. This build needs neither CUDA nor MKL, so the image stays small.
  - pytorch=2.13.0=cpu_generic*
  - numpy=2.4.6
  - pip
  - pip:
      - anywidget==0.11.0
      - lark==1.3.1
      - libclang-ng==22.1.4.2
      - llvmlite==0.50.0
      - matplotlib==3.11.2
      - pillow==13.0.0
      - platformdirs==4.16.0
