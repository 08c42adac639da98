/etc/motd:
  file.managed:
    - contents: This is {{ grains['id'] }}. Edits to this file are undone.
