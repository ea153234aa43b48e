# Our side of benchmarks/peer.py: diffusion on Multi30k de-en, on two cores.
run:
  name: against-joeynmt
data:
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  parallel:
    - languages: [de, en]
      train: [train.de.gz, train.en.gz]
      valid: [val.de.gz, val.en.gz]
tokenizer:
  vocab_size: 8192
method:
  name: diffusion
  width: 128
  layers: 3
  dropout: 0.0
train:
  steps: 1000000
  max_minutes: 5
  precision: fastest
  learning_rate: 0.012
  muon_rate: 0.005
  warmup_steps: 100
  validate_every: 1000000
  validation_lines: 300
