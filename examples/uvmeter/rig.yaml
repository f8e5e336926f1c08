scene:
  - {box: [40, 40, 0.2], position: [0, 0, -0.1], material: concrete}
  - {sphere: 1, position: [3, 0, 1], material: aluminium}
duration: 1s
sensors:
  - name: uv
    command: [./uvmeter]
    rate: 2
    position: [0, 0, 1]
    settings: {sky: 0.5}
