run: {root: .}
cluster: {workers: 1, gpu: false}
tokenizer: {vocab_size: 360}
data:
  root: text
  parallel:
    - {languages: [de, en], train: [train.de, train.en], test: [test.de, test.en]}
method: {name: diffusion, noise: mask, width: 16, layers: 1, feedforward_ratio: 1}
train: {steps: 300, batch_tokens: 300, precision: float32, share_spelling: false}
