# JoeyNMT 2.3 on hsb-de. The recipe is that of its example transformers, with a network, a batch and
# a warm-up that are small enough for half an hour on a CPU. benchmarks/peer.py makes the files,
# sets the learning rate, and runs it in their folder.
name: hsb-de
joeynmt_version: 2.3.0
use_cuda: false
random_seed: 1

data:
  train: train
  dev: valid
  dataset_type: plain
  src: &side
    lang: hsb
    level: bpe
    max_length: 128
    voc_file: pieces.txt
    tokenizer_type: sentencepiece
    tokenizer_cfg: {model_file: pieces.model}
  trg: {<<: *side, lang: de}

model:
  initializer: xavier_uniform
  embed_initializer: xavier_uniform
  tied_embeddings: true
  tied_softmax: true
  encoder: &stack
    type: transformer
    num_layers: 2
    num_heads: 4
    hidden_size: 128
    ff_size: 512
    dropout: 0.1
    layer_norm: pre
    embeddings: {embedding_dim: 128, scale: true, dropout: 0.0}
  decoder: *stack

training:
  optimizer: adam
  adam_betas: [0.9, 0.98]
  scheduling: warmupinversesquareroot
  learning_rate_warmup: 300
  learning_rate_min: 1.0e-8
  clip_grad_norm: 1.0
  label_smoothing: 0.1
  normalization: tokens
  batch_size: 2048 # It counts padding, which is about half of a batch.
  batch_type: token
  epochs: 1000
  logging_freq: 10
  validation_freq: 1000000 # all of its time goes to training
  early_stopping_metric: bleu
  overwrite: true

testing:
  beam_size: 5
  beam_alpha: 1.0
  batch_size: 64
  batch_type: sentence
  max_output_length: 100
  eval_metrics: [bleu]
