# isp train fine_tune --pictures FOLDER --camera camera.yaml -o mine.safetensors
start: base
output: runs/fine_tuned.safetensors
mix: {srgb: 0}
minutes: 10
learning_rate: 2.0e-4
validate_every: 2000
