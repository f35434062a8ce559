# A strategy of the parts in own_parts/:  bostrat run examples/own-parts.yaml
problem:
  parameters:
    x: {type: real, bounds: [-5, 10]}
    y: {type: real, bounds: [0, 15]}
  objectives: {loss: minimize}
  budget: 15
recipe:
  name: logei
  model: own_parts:RationalQuadraticGP
  region: {path: own_parts:Zoom, options: {factor: 0.5}}
  acquisition:
    path: own_parts:PriorWeighted
    options: {inner: own_parts:RandomizedUCB, near: {x: 3}}
  batch: own_parts:KeepApart
seed: 0
evaluate:
  function: branin.py:objective
