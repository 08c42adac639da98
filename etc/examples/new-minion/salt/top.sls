base:
  '*':
    - welcome
