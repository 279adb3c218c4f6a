# A fleet of three. It needs the secret `fissure`, with the keys `api-key` and `cluster-secret`.
apiVersion: v1
kind: Service
metadata:
  name: fissure
spec:
  selector: { app: fissure }
  ports:
    - { name: front-door, port: 8080 }
    - { name: admin, port: 2525 }
---
# Members must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: fissure-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: fissure }
  ports:
    - { name: peers, port: 4790 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fissure
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: fissure }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fissure
spec:
  serviceName: fissure-peers
  replicas: 3
  # After a full stop no member is ready until a majority is up, so they cannot start in turn.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: fissure }
  template:
    metadata:
      labels: { app: fissure }
    spec:
      # Twice --cluster-leave-timeout.
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: fissure }
      containers:
        - name: fissure
          image: fissure
          command: [sh, /etc/fissure/member.sh]
          args:
            - $(POD_NAME).fissure-peers
            - fissure-0.fissure-peers
            - fissure-1.fissure-peers
            - fissure-2.fissure-peers
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: MB_APIKEY
              valueFrom: { secretKeyRef: { name: fissure, key: api-key } }
            - name: RIFT_CLUSTER_SECRET
              valueFrom: { secretKeyRef: { name: fissure, key: cluster-secret } }
            - { name: RIFT_CLUSTER_BIND, value: "0.0.0.0:4790" }
            - { name: RIFT_CLUSTER_BIND_PUBLIC_OK, value: "true" }
            - { name: RIFT_FRONT_DOOR, value: "8080" }
            - { name: MB_DATADIR, value: /data }
            - { name: FISSURE_LOG_FORMAT, value: json }
          ports:
            - { name: front-door, containerPort: 8080 }
            - { name: admin, containerPort: 2525 }
            - { name: probes, containerPort: 2526 }
            - { name: peers, containerPort: 4790 }
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 1
          # The CPU limit sets the number of shards.
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: start, mountPath: /etc/fissure }
      volumes:
        - name: start
          configMap: { name: fissure-start }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
