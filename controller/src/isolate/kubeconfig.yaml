# Written by testfence. Nothing listens on this port.
apiVersion: v1
kind: Config
current-context: testfence
clusters:
  - name: testfence
    cluster:
      server: https://127.0.0.1:1
users:
  - name: testfence
    user:
      token: none
contexts:
  - name: testfence
    context:
      cluster: testfence
      user: testfence
