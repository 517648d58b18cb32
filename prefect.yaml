# For Prefect work pools, in place of `idpad schedule`. The worker needs idpad installed, and the workspace on a
# disk that outlives its jobs. Set `root` and the pool, then run `prefect deploy --all`.
name: idpad
pull: []
deployments:
  - name: nightly
    entrypoint: idpad.flows.run.run
    parameters:
      root: /srv/idpad
      scheduled: true
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool:
      name: idpad
