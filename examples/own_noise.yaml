# Trains the noise of own_noise.py on the generated corpus, in about a minute.
run:
  plugins: [own_noise.py]
data:
  root: generated:demo
  parallel:
    - languages: [de, en]
      train: [train.de-en.de, train.de-en.en]
      valid: [valid.de, valid.en]
      test: [test.de, test.en]
tokenizer:
  vocab_size: 1024
method:
  name: diffusion
  noise: tempered
  noise_power: 0.75
  width: 64
train:
  steps: 400
  batch_size: 64
