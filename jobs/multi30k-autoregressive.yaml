# The autoregressive baseline, with the data, network size and training time of multi30k-diffusion.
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
    - languages: [de, fr] # no training data, so it is scored zero-shot
      test: [test_2016_flickr.de.gz, test_2016_flickr.fr.gz]
tokenizer:
  vocab_size: 8192
method:
  name: autoregressive
  width: 128
  layers: 3
  dropout: 0.1
train:
  steps: 1000000 # max_minutes ends the run first
  max_minutes: 60
  precision: fastest
  learning_rate: 0.012
  muon_rate: 0.005
  warmup_steps: 100
  validate_every: 2500
  validation_lines: 300
decode:
  beam: 4
