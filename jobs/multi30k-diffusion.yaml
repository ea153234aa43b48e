# Our diffusion recipe on Multi30k, sized for two cores.
data:
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  parallel:
    - languages: [de, en]
      train: [train.de.gz, train.en.gz]
      valid: [val.de.gz, val.en.gz]
      test: [test_2016_flickr.de.gz, test_2016_flickr.en.gz]
    - languages: [fr, en]
      train: [train.fr.gz, train.en.gz]
      valid: [val.fr.gz, val.en.gz]
      test: [test_2016_flickr.fr.gz, test_2016_flickr.en.gz]
    - languages: [de, fr] # no training data: method.zero_resource back-translates some
      test: [test_2016_flickr.de.gz, test_2016_flickr.fr.gz]
tokenizer:
  vocab_size: 8192
method:
  name: diffusion
  noise: deletion # span diffusion
  width: 128
  layers: 3
  dropout: 0.0
  zero_resource: 0.8
train:
  steps: 1000000 # max_minutes ends the run first
  max_minutes: 60
  precision: fastest
  learning_rate: 0.012
  muon_rate: 0.005
  warmup_steps: 100
  validate_every: 2500
  validation_lines: 300
