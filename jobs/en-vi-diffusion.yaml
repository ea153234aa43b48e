# IWSLT 2015 English to Vietnamese: 133,000 pairs from TED talks (Cettolo et al. 2015), as Luong and
# Manning (2015) tokenized them. CC BY-NC-ND. All other settings follow the corpus and the time.
data:
  root: https://raw.githubusercontent.com/stefan-it/nmt-en-vi/93193ddf269449c98495e3455b2bb261b4851234/data/
  parallel:
    - languages: [en, vi]
      train: [train-en-vi.tgz/train.en, train-en-vi.tgz/train.vi]
      valid: [dev-2012-en-vi.tgz/tst2012.en, dev-2012-en-vi.tgz/tst2012.vi]
      test: [test-2013-en-vi.tgz/tst2013.en, test-2013-en-vi.tgz/tst2013.vi]
      one_way: true
      tokenized: true
method:
  name: diffusion
train:
  max_minutes: 60
