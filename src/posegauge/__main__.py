from posegauge.cli import run

run()
