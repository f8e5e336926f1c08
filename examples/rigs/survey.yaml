# A sonar passes over two pipes, in real time, and offers its latest frame to other processes.
scene:
  - {name: seabed, box: [80, 80, 1], position: [0, 0, -6.5]}
  - {name: pipe_east, cylinder: [0.4, 30], position: [14, 0, -5.7], rpy_deg: [90, 0, 20]}
  - {name: pipe_west, cylinder: [0.2, 30], position: [9, 0, -5.8], rpy_deg: [90, 0, -10]}

materials:
  seabed: concrete
  "pipe*": {like: steel, roughness: 0.3}

duration: 3s
timing: free
output: {mcap: false}

sensors:
  - name: bow
    type: sonar
    rate: 5
    speckle: true
    publish: survey
    rpy_deg: [0, 20, 0]
    waypoints:
      - {time: 0s, position: [0, 0, -2]}
      - {time: 3s, position: [4.5, 0, -2]}
