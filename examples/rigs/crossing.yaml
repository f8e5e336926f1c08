# A cart drives past a walker. The scene is made of shapes, so this needs no other file.
scene:
  - {name: ground, box: [60, 60, 0.2], position: [0, 0, -0.1], material: concrete}
  - {name: shed, box: [6, 10, 4], position: [16, 4, 2], material: {like: steel, color: [0.1, 0.25, 0.6]}}
  - {name: tank, cylinder: [1.5, 5], position: [12, -5, 2.5], material: {like: steel, temperature_k: 330}}
  - name: walker
    cylinder: [0.25, 1.8]
    material: skin
    waypoints:
      - {time: 0s, position: [8, 2, 0.9]}
      - {time: 2s, position: [8, -1, 0.9]}
  - name: cart
    box: [1.2, 0.8, 0.6]
    waypoints:
      - {time: 0s, position: [0, 0, 0.3]}
      - {time: 2s, position: [4, 0.5, 0.3], rpy_deg: [0, 0, 15]}

duration: 1s
seed: 1

sensors:
  - {name: roof, type: lidar, model: vlp16, rate: 10, mount: cart, position: [0, 0, 0.9], range_noise: 0.01}
  - {name: front, type: camera, rate: 10, width: 640, height: 480, mount: cart, position: [0.6, 0, 0.5]}
  - {name: bumper, type: radar, rate: 10, mount: cart, position: [0.6, 0, 0.1], max_range: 30}
