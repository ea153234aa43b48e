# A head and up to two spot nodes of four GPUs on AWS: `ray up cluster.yaml`. See docs/clusters.md.
# Replace the subnet, the security group and the instance profile with your own.
cluster_name: denoisemt
max_workers: 2
idle_timeout_minutes: 5
auth_mode: token # `ray up` gives the nodes your ~/.ray/auth_token, and makes one if need be

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true # reach the head through your VPN or bastion
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: rayproject/ray:2.61.0-py311-gpu
  container_name: ray
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # the head runs the command, but no worker
    node_config:
      InstanceType: m7i.2xlarge
      # AWS's latest Deep Learning Base AMI. torch needs NVIDIA driver 580 or later, and the image
      # that Ray takes by default is older.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      # Without a group of yours, Ray makes one that opens SSH to the world. Let this one admit
      # its own members, and SSH from your network.
      SecurityGroupIds: &groups [sg-0123456789abcdef0]
      SubnetIds: &subnets [subnet-0123456789abcdef0] # private, with NAT for pip
      # Both profiles must read and write the bucket. The head's must also start and end instances,
      # pass the workers' role, and look up the image (ssm:GetParameters).
      IamInstanceProfile: {Name: denoisemt-head}
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 300, VolumeType: gp3}}]
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge # four L40S, so that one run's gradients cross no network
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      SecurityGroupIds: *groups
      SubnetIds: *subnets
      IamInstanceProfile: {Name: denoisemt-worker}
      BlockDeviceMappings: *disk

head_start_ray_commands:
  - ray stop
  # A job installs its packages before it starts, and Ray allows that 900 seconds by default.
  - >-
    RAY_JOB_START_TIMEOUT_SECONDS=3600 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
  # EC2 gives a spot node two minutes' notice. Ray passes that on, and the workers save.
  - |
    (m=http://169.254.169.254/latest
    until curl -sf -H "X-aws-ec2-metadata-token: $(curl -s -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' $m/api/token)" $m/meta-data/spot/instance-action
    do sleep 5; done
    ray drain-node --reason DRAIN_NODE_REASON_PREEMPTION --reason-message spot --deadline-remaining-seconds 110
    ) </dev/null >/dev/null 2>&1 &
