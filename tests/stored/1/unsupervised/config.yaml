run:
  name: unsupervised
  root: .
  seed: 1
cluster:
  address: null
  workers: 1
  gpu: auto
  cpus_per_worker: null
  max_restarts: 5
tracking:
  uri: null
  experiment: denoisemt
data:
  root: text
  parallel:
  - languages:
    - de
    - en
    train: null
    valid: null
    test:
    - test.de
    - test.en
    shard: 1/1
    weight: 1.0
  monolingual:
  - language: de
    train: train.de
    shard: 1/2
    valid: null
    vectors: null
    word_list: null
    weight: 1.0
  - language: en
    train: train.en
    shard: 2/2
    valid: null
    vectors: null
    word_list: null
    weight: 1.0
  max_length: 128
  max_ratio: 3.0
  drop_duplicates: true
  drop_overlap: true
  hold_out: 1000
  balance: true
tokenizer:
  vocab_size: 200
  kind: wordpiece
  sample_size: 500000
method:
  width: 16
  layers: 1
  dropout: 0.0
  residual: false
  diagonal_bias: true
  name: unsupervised
  decoders: per_language
  embeddings: aligned
  max_length: 128
  word_drop: 0.1
  word_shuffle: 3
  lambda_auto: 1.0
  lambda_cd: 1.0
  lambda_adv: 1.0
  label_smoothing: 0.1
  iteration_steps: 200
  back_translator: frozen
  noisy_back_translation: true
  sample_lexicon: false
  discriminator_width: 16
  discriminator_layers: 3
  discriminator_smoothing: 0.1
  discriminator_learning_rate: 0.0005
train:
  steps: 300
  init_from: null
  max_minutes: null
  batch_size: 32
  accumulation: 1
  batch_by_length: true
  optimizer: adamw
  muon_rate: 0.01
  learning_rate: 0.01
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0.05
  clip_norm: 1.0
  warmup_steps: 20
  decay: linear
  gamma: 1.0
  precision: auto
  validate_every: 1000
  validation_lines: 16
  max_copy_rate: 0.5
  checkpoint_every: 500
  log_every: 100
decode:
  beam: 1
  length_penalty: 1.0
  temperature: 0.0
