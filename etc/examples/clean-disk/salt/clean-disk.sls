/var/tmp:
  file.tidied:
    - age: 7
    - time_comparison: mtime
