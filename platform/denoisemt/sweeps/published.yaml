# The papers' figures, by the name of their table in `denoisemt reproduce`. Each is under the
# metric that is made its way. `same_data` has the hash of each direction's test text.

# arXiv 2111.01471. Its references are in lower case and without accents.
scores: &diffusion
  source: Nachmani and Dovrat (2021)
  data: WMT14 (4.5 million de-en and 41 million fr-en pairs), with 12 layers of width 512
  same_data:
    - 99bcbee1b986fa6f319ddc26d456f247 # newstest2014 de-en
    - a3a51b6add7b40127a0ecce4e3333b82 # newstest2014 en-de
    - f5bd09c541a0d7b6415d90cbdbadf476 # newstest2014 fr-en
    - 05dc5ed5bad0e1f81109af9ea73cc2f0 # the same, with every space plain, as sacreBLEU writes it
    - e542729565388943222090f4aa4d6971 # newstest2014 en-fr
    - 2b736321bcc76b608711d7bc1207db1b # the same, with every space plain, as sacreBLEU writes it
    - 3d50ed6a0956e43af076e15fa7bfa5bc # newstest2019 de-fr
    - 8e4f8af0b8c1e872cdb4a3d047b7784d # newstest2019 fr-de
  scores:
    diffusion: &table-1
      uncased_sacrebleu: {de-en: 8.13, en-de: 4.54, fr-en: 9.93, en-fr: 9.02, de-fr: 5.06, fr-de: 4.04}
      uncased_chrf: {de-en: 34.7, en-de: 33.5, fr-en: 37.8, en-fr: 37.5, de-fr: 31.4, fr-de: 31.4}
      uncased_ter: {de-en: 93.1, en-de: 102.3, fr-en: 88.4, en-fr: 90.7, de-fr: 94.7, fr-de: 98.1}
      bleu: {de-en: 7.17, en-de: 3.54, fr-en: 8.62, en-fr: 7.56, de-fr: 4.17, fr-de: 2.96}

vocab-size:
  <<: *diffusion
  scores:
    vocab_size=1024:
      uncased_sacrebleu: {de-en: 5.60, en-de: 3.18, fr-en: 7.23, en-fr: 6.73}
    vocab_size=2048:
      uncased_sacrebleu: {de-en: 7.92, en-de: 4.42, fr-en: 9.83, en-fr: 8.99}
    vocab_size=4096: *table-1
    vocab_size=8192:
      uncased_sacrebleu: {de-en: 6.76, en-de: 4.00, fr-en: 8.89, en-fr: 7.75}

diffusion-steps: # for 4,000 steps the paper gives no figures, and reports no major difference
  <<: *diffusion
  scores:
    timesteps=1000: *table-1

# arXiv 1711.00043
unsupervised: &unsupervised
  source: Lample et al. (2018)
  data: >-
    Multi30k (14,500 lines of each language), with 3 + 3 LSTM layers of width 300
    and word vectors from Wikipedia
  same_data:
    - e6a561c95181eb72be544aaf1b300a04 # the 2016 test set, en-fr
    - 793a0181e9d27b2935ea50673a82ae34 # the 2016 test set, fr-en
    - 6b1ab7fb4edbdad5a869f19c5619b5d9 # the 2016 test set, de-en
    - 5ab4e4c8204c33fb91ebd9645ad0c95d # the 2016 test set, en-de
  scores:
    word by word:
      bleu: {en-fr: 8.54, fr-en: 16.77, de-en: 15.72, en-de: 5.39}
    iteration 1: &iteration-1
      bleu: {en-fr: 27.48, fr-en: 28.07, de-en: 23.69, en-de: 19.32}
    iteration 2:
      bleu: {en-fr: 31.72, fr-en: 30.49, de-en: 24.73, en-de: 21.16}
    iteration 3:
      bleu: {en-fr: 32.76, fr-en: 32.07, de-en: 26.26, en-de: 22.74}

lambda-ablation:
  <<: *unsupervised
  scores:
    full model: *iteration-1
    lambda_cd = 0:
      bleu: {en-fr: 25.44, fr-en: 27.14, de-en: 20.56, en-de: 14.42}
    lambda_auto = 0:
      bleu: {en-fr: 24.32, fr-en: 20.02, de-en: 19.10, en-de: 14.74}
    lambda_adv = 0:
      bleu: {en-fr: 24.12, fr-en: 22.74, de-en: 19.87, en-de: 15.13}
    no noise:
      bleu: {en-fr: 16.76, fr-en: 16.85, de-en: 16.85, en-de: 14.61}
    random embeddings:
      bleu: {en-fr: 25.29, fr-en: 26.10, de-en: 21.44, en-de: 17.23}
    random embeddings, lambda_cd = 0:
      bleu: {en-fr: 8.78, fr-en: 9.15, de-en: 7.52, en-de: 6.24}
