const VALUES = `replicaCount: 1
revisionHistoryLimit: 1
image:
  registry: registry.example
  repository: shop/web
  tag: ""
  pullPolicy: Always
resources: {}
podAnnotations: {}
extraEnv: []
logLevel: info
config:
  cache:
    seconds: 30
worker:
  replicas: 1
  env:
    QUEUE: orders
  resources:
    limits:
      cpu: 1
      memory: 128Mi
`;

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/config.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: main
          image: "{{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, "--log-level={{ .Values.logLevel }}"]
          env:
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
            - {name: MODE, value: fixed}
            {{- with .Values.database }}
            - {name: DATABASE, value: "postgres://shop:{{ .password }}@{{ .host }}"}
            {{- end }}
          resources: {{ toYaml .Values.resources | nindent 12 }}
`;

const WORKER = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: main
          image: {{ if .Values.sharesImage }}"{{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"{{ else }}worker:1{{ end }}
          env:
            {{- range $name, $value := .Values.worker.env }}
            - {name: {{ $name }}, value: {{ $value | quote }}}
            {{- end }}
          resources: {{ toYaml .Values.worker.resources | nindent 12 }}
`;

const CONFIG = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  app.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
`;

const CACHE = `apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-cache
spec:
  replicas: {{ .Values.replicaCount }}
`;

/** A chart in `charts/shop` with a web server, a worker and a subchart. `templates` adds to its own. */
export function shopChart(templates: Record<string, string> = {}) {
  const files = {
    'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\nappVersion: "1.9"\n',
    'values.yaml': VALUES,
    'charts/cache/Chart.yaml': 'apiVersion: v2\nname: cache\nversion: 1.0.0\n',
    'charts/cache/values.yaml': 'replicaCount: 1\n',
    'charts/cache/templates/cache.yaml': CACHE,
    ...Object.fromEntries(
      Object.entries({ 'web.yaml': WEB, 'worker.yaml': WORKER, 'config.yaml': CONFIG, ...templates }).map(
        ([name, text]) => [`templates/${name}`, text],
      ),
    ),
  };
  return Object.fromEntries(Object.entries(files).map(([path, text]) => [`charts/shop/${path}`, text]));
}
