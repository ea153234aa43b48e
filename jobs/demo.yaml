# Trains for a few minutes on a generated corpus. Its scores show only that training works.
data:
  root: generated:demo
  parallel:
    - languages: [de, en]
      train: [train.de-en.de, train.de-en.en]
      valid: [valid.de, valid.en]
      test: [test.de, test.en]
    - languages: [fr, en]
      train: [train.fr-en.fr, train.fr-en.en]
      valid: [valid.fr, valid.en]
      test: [test.fr, test.en]
    - languages: [de, fr] # no training data, so it is scored zero-shot
      test: [test.de, test.fr]
tokenizer:
  vocab_size: 1024
method:
  name: diffusion
  noise: deletion # span diffusion
  width: 64
  layers: 2
  dropout: 0.0
train:
  steps: 1200
  batch_size: 64
  learning_rate: 0.006
  warmup_steps: 100
  precision: auto
  validate_every: 300
  validation_lines: null
  select_by: bleu
