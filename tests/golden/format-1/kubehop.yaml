format: 1
ssh-user: ops
skipPhases: [addon/coredns]
drop_edit: b312ab9a
max-unavailable: 10%
window: Sat,Sun 22:00-04:00 Europe/Berlin
