# The baseline for wmt-small-diffusion: an autoregressive transformer on the same text.
data:
  root: https://www.statmt.org/wmt14/
  parallel:
    - languages: [de, en]
      train:
        - training-parallel-nc-v9.tgz/training/news-commentary-v9.de-en.de
        - training-parallel-nc-v9.tgz/training/news-commentary-v9.de-en.en
      valid: {sacrebleu: wmt13}
      test: {sacrebleu: wmt14/full}
    - languages: [fr, en]
      train:
        - training-parallel-nc-v9.tgz/training/news-commentary-v9.fr-en.fr
        - training-parallel-nc-v9.tgz/training/news-commentary-v9.fr-en.en
      valid: {sacrebleu: wmt13}
      test: {sacrebleu: wmt14/full}
    - languages: [de, fr] # no training data, so it is scored zero-shot
      test: {sacrebleu: wmt19}
tokenizer:
  vocab_size: 12288
method:
  name: autoregressive
  denoising: 0.1
train:
  max_minutes: 20
