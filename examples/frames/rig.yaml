# A camera watches a ball roll toward it, and publishes each frame for consume.py.
scene:
  - box: [20, 20, 0.1]
    position: [0, 0, -0.05]
  - name: ball
    sphere: 0.5
    material: {color: [0.9, 0.05, 0.05]}
    waypoints:
      - {time: 0s, position: [6, 1, 0.5]}
      - {time: 4s, position: [2, -0.3, 0.5]}
duration: 4s
timing: free # by the wall clock
output: {files: false, mcap: false}
sensors:
  - name: front
    type: camera
    rate: 30
    width: 320
    height: 240
    hfov_deg: 60
    position: [0, 0, 0.5]
    publish: front
