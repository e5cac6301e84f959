- id: fdlsim-review
  name: fdlsim review
  description: Find the weaknesses of CloudFlow flows.
  entry: fdlsim review
  language: python
  files: \.(ya?ml|json|tf|fdl)$
  require_serial: true # it uses every core itself, and lists a weakness once
