{#
  Anyone can ask for any id, so a rule on the id alone lets anyone in. This one wants the very key that was made
  for the machine: whoever builds it puts a copy of its minion.pub on the master, as /etc/salt/expected/<id>.
#}
{% if data.get('act') == 'pend' %}
{%   set expected = '/etc/salt/expected/' ~ data['id'] %}
{%   if salt['file.file_exists'](expected) and salt['file.read'](expected).split() == data['pub'].split() %}
accept:
  wheel.key.accept:
    - args:
      - match: {{ data['id'] }}
{%   endif %}
{% endif %}
