# WMT 2020 Upper Sorbian and German: 60,000 pairs from the Sorbian Institute and the Witaj
# Sprachzentrum, for non-commercial use. All other settings follow the corpus and the time.
data:
  root: https://raw.githubusercontent.com/mariondimarco/WMT22_UnsupVeryLowResMT_Data/3c71b5147b52adb9c2c8ab752babe53fa6690d5b/
  parallel:
    - languages: [hsb, de]
      train: [train.hsb-de.hsb.gz, train.hsb-de.de.gz]
      valid: [devtest.tar.gz/devel.hsb-de.hsb, devtest.tar.gz/devel.hsb-de.de]
      test: [devtest.tar.gz/devel_test.hsb-de.hsb, devtest.tar.gz/devel_test.hsb-de.de]
method:
  name: diffusion
train:
  max_minutes: 60
