/opt/app/{{ grains['id'] }}.version:
  file.managed:
    - contents_pillar: version
    - makedirs: True
