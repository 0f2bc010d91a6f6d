# The fastest way to a good agent. These are the defaults: see `ellm config`.
