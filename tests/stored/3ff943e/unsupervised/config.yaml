run:
  name: unsupervised
  root: .
  seed: 1
  defaults: adaptive
cluster:
  address: null
  workers: 1
  gpu: false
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
    one_way: false
    tokenized: false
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
  vocab_size: 360
  kind: lossless
  sample_size: 500000
method:
  width: 16
  dropout: 0.2
  label_smoothing: 0.1
  max_length: 128
  layers: 1
  heads: 4
  feedforward_ratio: 1
  convolution: true
  positions: share
  tie_embeddings: true
  own_vocabulary: true
  encoder_tags: true
  copy_source: true
  model: autoregressive
  first_translator: search
  criterion: fluent_round_trip
  embeddings: aligned
  word_drop: 0.1
  word_shuffle: 3
  lambda_auto: 0.0
  lambda_cd: 1.0
  lambda_adv: 0.0
  iteration_steps: 100
  back_translator: current
  noisy_back_translation: false
  sample_lexicon: true
  discriminator_width: 1024
  discriminator_layers: 3
  discriminator_smoothing: 0.1
  discriminator_learning_rate: 0.0005
  name: unsupervised
train:
  steps: 300
  init_from: null
  teacher: null
  max_minutes: null
  patience: null
  batch_size: 128
  batch_tokens: 300
  accumulation: 1
  batch_by_length: true
  optimizer: muon
  muon_rate: 0.01
  learning_rate: 0.012
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0.6
  clip_norm: 1.0
  warmup_steps: 60
  decay: linear
  gamma: 1.0
  averaging: 0.0
  share_spelling: false
  precision: float32
  validate_every: 100
  validation_lines: 200
  select_by: bleu
  max_copy_rate: 0.5
  checkpoint_every: 500
  log_every: 20
decode:
  beam: 4
  length_penalty: 1.0
  temperature: 0.0
