"""Times isp beside the peers that are installed. Run `python -m benchmarks` on an idle machine."""
