# An example: one agent on each node. Build an image that holds pyebpf, curl and CA certificates, and set the
# image and the URL below. For credentials:
#   kubectl create secret generic pyebpf-agent --from-file=pyroscope-headers
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pyebpf-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pyebpf-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pyebpf-agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: pyebpf:0.1.0
          command: [pyebpf, agent]
          args:
            - --why
            - --pyroscope=http://pyroscope:4040
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: PYEBPF_PYROSCOPE_HEADERS
              valueFrom:
                secretKeyRef:
                  name: pyebpf-agent
                  key: pyroscope-headers
                  optional: true
          securityContext:
            # Runtimes' default seccomp and AppArmor profiles forbid reading the node's other processes.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - name: history
              mountPath: /var/lib/pyebpf
            # Only the directories' names are read: they give each pod's name and namespace.
            - name: pods
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: pods
          hostPath:
            path: /var/log/pods
        - name: history
          hostPath:
            path: /var/lib/pyebpf
            type: DirectoryOrCreate
