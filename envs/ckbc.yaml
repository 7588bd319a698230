# What the jobs run in under `--sdm conda`. The versions are those of requirements.txt.
name: ckbc
channels: [conda-forge]
dependencies:
  - python=3.11
  # Conda picks PyTorch's CUDA build where it sees a driver, or if CONDA_OVERRIDE_CUDA is set.
  - pytorch=2.13.0
  - numpy=2.4.6
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - pip
  - pip:
      - faiss-cpu==1.16.1 # conda-forge's 1.10 does not load with the MKL that PyTorch needs
      - filelock==4.7.0
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - lxml==6.2.1
      - matplotlib==3.11.2
      - nltk==3.10.4
      - openai==3.76.1
      - peft==0.22.0
      - platformdirs==4.16.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyoxigraph==0.5.13
      - pypdf==7.4.2
      - python-calamine==0.11.0
      - python-docx==1.2.0
      - pyyaml==6.0.5
      - requests==2.34.2
      - sacrebleu==2.6.0
      - safetensors==0.8.0
      - sentence-transformers==6.3.0
      - tabulate==0.10.0
      - tokenizers==0.23.3
      - transformers==5.27.1
      - typing-extensions==4.16.0
      - xlsxwriter==3.3.7
