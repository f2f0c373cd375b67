-- Four clusters on three shards.

INSERT INTO fleet.directory VALUES ('coast', 0), ('hills', 1), ('plain', 2), ('delta', 2);

SELECT fleet.add_instance('coast', 'kestrel', 'cpu=64, gpu=8'),
       fleet.add_instance('coast', 'osprey', 'cpu=64, gpu=8'),
       fleet.add_instance('hills', 'merlin', 'cpu=32, gpu=4'),
       fleet.add_instance('plain', 'harrier', 'cpu=16'),
       fleet.add_instance('delta', 'heron', 'cpu=8');

SELECT fleet.set_hours('coast', 5000, '{"H100": 200}'),
       fleet.set_hours('hills', 9000, '{"A100": 900}'),
       fleet.set_hours('plain', 100),
       fleet.set_hours('delta', 100);
