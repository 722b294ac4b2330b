# The conditions behind the figures in published.yaml, from each paper and its released code.

OTAS:
  features: timm/resnet18.tv_in1k  # the ImageNet ResNet18 of its baselines' code
  width: 768
  epochs: 80
  seeds: 5
  device: V100

CEDO:  # the paper leaves these to its supplement; they are the release's
  features: detector regions
  width: 1024
  epochs: 40
