{{ grains['demo_dir'] }}/motd:
  file.managed:
    - contents: All is well on {{ grains['id'] }}.
