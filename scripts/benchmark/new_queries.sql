-- Queries for the benchmark of `forecast`, written by a model after that code was finished.
-- Once the code is fitted to them, their score no longer says how it does on unseen queries.

-- set-up
CREATE TABLE customers USING parquet AS SELECT id AS customer_id, concat('Name', id, ' Sur', id %
17) AS full_name, concat('user', id, '@', element_at(array('gmail.com', 'web.de', 'corp.example'),
int(id % 3) + 1)) AS email, element_at(array('DE', 'FR', 'US', 'JP'), int(id % 4) + 1) AS country,
date_add(DATE'1960-01-01', int(id * 61)) AS born, timestamp_seconds(1600000000 + id * 86000) AS
signed_up, id % 5 = 0 AS is_premium, concat('+49 (30) ', 1000 + id) AS phone, named_struct('city',
concat('City', id % 9), 'zip', string(10000 + id), 'geo', named_struct('lat', id / 7D, 'lon', id /
9D)) AS address, array(concat('t', id % 4), 'news') AS tags FROM range(0, 200, 1, 2);

-- set-up
CREATE TABLE products USING parquet AS SELECT int(id) AS product_id, concat('SKU-',
lpad(string(id), 4, '0')) AS sku, concat(' Widget ', id, ' Pro') AS title, element_at(array('toys',
'books', 'garden'), int(id % 3) + 1) AS category, cast(id * 1.25 + 1 AS decimal(10,2)) AS price,
float(id / 10 + 0.1) AS weight_kg, map('color', 'red', 'size', string(id % 5)) AS attributes,
array(id / 3D, 0.5D, 1.5D) AS embedding
FROM range(0, 60, 1, 1);

-- set-up
CREATE TABLE orders USING parquet PARTITIONED BY (region) AS SELECT id AS order_id, id % 190 AS
customer_id, timestamp_seconds(1700000000 + id * 9000) AS ordered_at, timestamp_seconds(1700090000
+ id * 9100) AS shipped_at, date_add(DATE'2023-11-14', int(id / 9)) AS order_date,
element_at(array('NEW', 'PAID', 'SHIPPED', 'RETURNED'), int(id % 4) + 1) AS status, cast(id % 300 +
4.99 AS decimal(12,2)) AS total, if(id % 7 = 0, 'SAVE10', NULL) AS coupon,
array(named_struct('sku', concat('SKU-', id % 60), 'qty', int(id % 3 + 1), 'price', id / 11D)) AS
lines, if(id % 2 = 0, 'emea', 'amer') AS region
FROM range(0, 1500, 1, 1);

-- set-up
CREATE TABLE items USING parquet AS SELECT id % 1500 AS order_id, int(id % 60) AS product_id,
int(id % 4 + 1) AS quantity, cast(id % 50 + 0.99 AS decimal(10,2)) AS unit_price, (id % 4) / 20D AS
discount
FROM range(0, 3000, 1, 2);

-- set-up
CREATE TABLE events USING parquet AS SELECT id AS event_id, id % 150 AS user_id, concat('s', id %
400) AS session_id, timestamp_seconds(1710000000 + id * 700) AS ts, 1710000000000 + id * 700000 AS
epoch_ms, element_at(array('view', 'click', 'cart', 'buy'), int(id % 4) + 1) AS kind,
concat('https://shop.example/p/', id % 60, '?utm_source=mail&x=', id) AS url,
concat('Mozilla/5.0 (', if(id % 2 = 0, 'iPhone', 'Windows NT 10.0'), ') Chrome/', 100 + id % 20) AS
agent, concat('10.0.', id % 200, '.', id % 7) AS ip, concat('{"page":"home","ms":', id % 900,
',"ab":["a","b"]}') AS payload, map('campaign', concat('c', id % 6)) AS props, int(id % 900 + 1) AS
duration_ms
FROM range(0, 2500, 1, 2);

-- set-up
CREATE TABLE readings USING parquet AS SELECT int(id % 12) AS sensor_id,
cast(timestamp_seconds(1715000000 + id * 60) AS timestamp_ntz) AS local_time,
timestamp_seconds(1715000000 + id * 60) AS ts, 20 + sin(id) * 5 AS celsius, float(id % 100) AS
humidity, tinyint(id % 3) AS quality, array(int(id % 9), int(id % 5), 3) AS samples,
cast(concat('r', id) AS binary) AS raw
FROM range(0, 2000, 1, 2);

-- set-up
CREATE TABLE employees USING parquet AS SELECT int(id) AS emp_id, concat('emp ', id) AS name,
int(id / 6) AS manager_id, element_at(array('Sales', 'R&D', 'Ops'), int(id % 3) + 1) AS dept,
40000D + id * 731 AS salary, date_add(DATE'2012-03-01', int(id * 41)) AS hired, if(id % 8 = 0,
DATE'2024-06-30', NULL) AS left_on, 'sql,python,spark' AS skills FROM range(0, 90, 1, 1);

-- set-up
CREATE TABLE ledger USING parquet AS SELECT id AS txn_id, concat('AC', id % 25) AS account,
date_add(DATE'2024-01-01', int(id % 300)) AS booked, date_format(date_add(DATE'2024-01-01', int(id
% 300)), 'dd.MM.yyyy') AS value_date, cast((id % 41 - 15) * 13.37 + 0.01 AS decimal(38,6)) AS
amount, string(id * 1.5) AS fee_text, element_at(array('EUR', 'USD'), int(id % 2) + 1) AS currency
FROM range(0, 1200, 1, 2);

-- set-up
CREATE TABLE rates USING csv AS SELECT *
FROM VALUES ('EUR', 1D), ('USD', 0.92D) AS t(currency, rate);

-- set-up
CREATE TABLE tickets USING json AS SELECT id AS ticket_id, id % 190 AS customer_id, int(id % 3) AS
priority, concat('Help with order ', id) AS subject
FROM range(0, 300, 1, 1);

-- sales-1
SELECT status, count(*) AS n, sum(total) AS revenue
FROM orders GROUP BY status ORDER BY revenue DESC;

-- sales-2
SELECT date_trunc('month', ordered_at) AS month, sum(total) FROM orders GROUP BY 1;

-- sales-3
SELECT year(order_date) AS y, quarter(order_date) AS q, round(avg(total), 2) AS basket
FROM orders GROUP BY y, q;

-- sales-4
SELECT date_format(order_date, 'yyyy-MM') AS period, count(DISTINCT customer_id) AS buyers
FROM orders GROUP BY period;

-- sales-5
SELECT p.category, round(sum(i.quantity * i.unit_price), 2) AS gross
FROM items i JOIN products p USING (product_id) GROUP BY p.category;

-- sales-6
SELECT product_id, sum(quantity * unit_price * (1 - discount)) AS net
FROM items GROUP BY product_id ORDER BY net DESC LIMIT 10;

-- sales-7
SELECT region, status, sum(total) FROM orders GROUP BY ROLLUP (region, status);

-- sales-8
SELECT region, status, grouping_id() AS level, count(*) FROM orders GROUP BY CUBE (region, status);

-- sales-9
SELECT *
FROM (SELECT region, status, total FROM orders) PIVOT (sum(total) FOR status IN ('NEW', 'PAID',
'SHIPPED'));

-- sales-10
SELECT order_date, sum(total) AS day, sum(sum(total)) OVER (ORDER BY order_date) AS to_date
FROM orders GROUP BY order_date;

-- sales-11
SELECT order_date, avg(sum(total)) OVER (ORDER BY order_date ROWS 6 PRECEDING) AS weekly
FROM orders GROUP BY order_date;

-- sales-12
WITH m AS (SELECT trunc(order_date, 'MM') AS month, sum(total) AS rev FROM orders GROUP BY 1)
SELECT month, rev / lag(rev) OVER (ORDER BY month) - 1 AS growth
FROM m;

-- sales-13
SELECT order_id, shipped_at - ordered_at AS lead_time FROM orders WHERE status = 'SHIPPED';

-- sales-14
SELECT region, avg(unix_timestamp(shipped_at) - unix_timestamp(ordered_at)) / 3600 AS hours
FROM orders GROUP BY region;

-- sales-15
SELECT order_id FROM orders WHERE shipped_at > ordered_at + INTERVAL 2 DAYS;

-- sales-16
SELECT order_id, datediff(to_date(shipped_at), order_date) AS days
FROM orders WHERE region = 'emea';

-- sales-17
SELECT coalesce(coupon, 'none') AS coupon, count(*), max(total) FROM orders GROUP BY 1;

-- sales-18
SELECT sum(CASE WHEN status = 'RETURNED' THEN 1 ELSE 0 END) / count(*) AS return_rate FROM orders;

-- sales-19
SELECT region, count_if(coupon IS NOT NULL) AS with_coupon, round(100.0 * count(coupon) / count(*),
1) AS pct FROM orders GROUP BY region;

-- sales-20
SELECT order_id, total FROM orders WHERE total > (SELECT avg(total) FROM orders);

-- sales-21
SELECT o.order_id
FROM orders o WHERE o.total = (SELECT max(total) FROM orders x WHERE x.customer_id = o.customer_id);

-- sales-22
SELECT region, percentile_approx(total, 0.5) AS median_total FROM orders GROUP BY region;

-- sales-23
SELECT CASE WHEN total < 50 THEN 'small' WHEN total < 200 THEN 'medium' ELSE 'large' END AS size,
count(*)
FROM orders GROUP BY 1;

-- sales-24
SELECT floor(total / 25) * 25 AS bucket, count(*) FROM orders GROUP BY 1 ORDER BY 1;

-- sales-25
SELECT order_id, l.sku, l.qty * l.price AS value FROM orders LATERAL VIEW explode(lines) x AS l;

-- sales-26
SELECT order_id, inline(lines) FROM orders WHERE status <> 'NEW';

-- sales-27
SELECT order_id, aggregate(lines, 0D, (acc, l) -> acc + l.qty * l.price) AS value FROM orders;

-- sales-28
SELECT order_id, lines[0].sku AS first_sku, size(lines) AS n FROM orders;

-- sales-29
SELECT order_id FROM orders WHERE array_contains(lines.sku, 'SKU-7');

-- sales-30
SELECT order_id, sort_array(lines, false) AS sorted FROM orders;

-- sales-31
SELECT * FROM orders WHERE (region, status) IN (('emea', 'NEW'), ('amer', 'PAID'));

-- sales-32
SELECT dayofweek(order_date) AS dow, hour(ordered_at) AS h, count(*) FROM orders GROUP BY ALL;

-- sales-33
SELECT a.product_id, b.product_id AS other, count(*) AS together
FROM items a JOIN items b ON a.order_id = b.order_id AND a.product_id <= b.product_id GROUP BY 1, 2;

-- sales-34
SELECT order_id, last_day(order_date) AS invoice_date, date_add(last_day(order_date), 30) AS due
FROM orders;

-- sales-35
SELECT order_id, add_months(order_date, 24) AS warranty_end
FROM orders WHERE status IN ('PAID', 'SHIPPED');

-- sales-36
SELECT region, sum(total) FILTER (WHERE status = 'PAID') AS paid, sum(total) FILTER (WHERE status =
'RETURNED') AS refunded FROM orders GROUP BY region;

-- sales-37
SELECT order_id, total / sum(total) OVER (PARTITION BY region) AS share FROM orders;

-- sales-38
SELECT concat('INV-', year(order_date), '-', lpad(cast(order_id AS string), 8, '0')) AS invoice
FROM orders;

-- sales-39
SELECT order_id, format_number(total, 2) AS shown FROM orders LIMIT 50;

-- sales-40
SELECT weekofyear(order_date) AS week, min(ordered_at), max(ordered_at)
FROM orders WHERE order_date BETWEEN '2023-12-01' AND '2024-02-01' GROUP BY 1;

-- crm-1
SELECT country, count(*) FROM customers WHERE is_premium GROUP BY country HAVING count(*) > 2;

-- crm-2
SELECT customer_id, lower(trim(email)) AS email FROM customers;

-- crm-3
SELECT substring_index(email, '@', -1) AS domain, count(*) FROM customers GROUP BY 1;

-- crm-4
SELECT split(full_name, ' ')[0] AS first_name, split(full_name, ' ')[1] AS last_name
FROM customers;

-- crm-5
SELECT customer_id, regexp_replace(phone, '[^0-9]', '') AS digits FROM customers;

-- crm-6
SELECT customer_id, replace(phone, ' ', '') AS phone FROM customers;

-- crm-7
SELECT customer_id, replace(replace(phone, '(', ''), ')', '') AS phone FROM customers;

-- crm-8
SELECT customer_id FROM customers WHERE email NOT RLIKE '^[\\w.]+@[\\w.]+\\.[a-z]{2,}$';

-- crm-9
SELECT customer_id FROM customers WHERE email LIKE '%@gmail.com' OR full_name LIKE 'Name1_ %';

-- crm-10
SELECT sha2(email, 256) AS email_hash, country FROM customers;

-- crm-11
SELECT md5(concat_ws('||', customer_id, full_name, email, born)) AS row_hash FROM customers;

-- crm-12
SELECT concat(left(email, 2), '***', right(email, 6)) AS masked FROM customers;

-- crm-13
SELECT customer_id, floor(months_between(current_date(), born) / 12) AS age FROM customers;

-- crm-14
SELECT int(datediff(DATE'2025-01-01', born) / 365.25) AS age, count(*) FROM customers GROUP BY 1;

-- crm-15
SELECT address.city, count(*), avg(address.geo.lat) FROM customers GROUP BY address.city;

-- crm-16
SELECT customer_id, 6371 * acos(least(1, cos(radians(address.geo.lat)) *
cos(radians(address.geo.lon - 13.4)))) AS km FROM customers;

-- crm-17
SELECT tag, count(*) FROM customers LATERAL VIEW explode(tags) t AS tag GROUP BY tag;

-- crm-18
SELECT customer_id, array_join(array_distinct(tags), ';')
FROM customers WHERE array_contains(tags, 'news');

-- crm-19
SELECT customer_id FROM customers WHERE arrays_overlap(tags, array('t1', 't2'));

-- crm-20
SELECT c.customer_id FROM customers c LEFT ANTI JOIN orders o ON c.customer_id = o.customer_id;

-- crm-21
SELECT full_name
FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id AND
o.total > 250);

-- crm-22
SELECT full_name
FROM customers WHERE customer_id NOT IN (SELECT customer_id FROM orders WHERE status = 'RETURNED');

-- crm-23
SELECT full_name
FROM customers WHERE is_premium OR customer_id IN (SELECT customer_id FROM orders WHERE coupon =
'SAVE10');

-- crm-24
SELECT c.country, coalesce(sum(o.total), 0) AS ltv
FROM customers c LEFT JOIN orders o USING (customer_id) GROUP BY c.country;

-- crm-25
WITH r AS (SELECT customer_id, max(order_date) AS latest, count(*) AS f, sum(total) AS m FROM
orders GROUP BY 1) SELECT customer_id, ntile(5) OVER (ORDER BY latest) AS r, ntile(5) OVER (ORDER
BY m) AS m FROM r;

-- crm-26
SELECT *
FROM (SELECT customer_id, order_id, status, row_number() OVER (PARTITION BY customer_id ORDER BY
ordered_at DESC) AS rn FROM orders) WHERE rn = 1;

-- crm-27
SELECT customer_id, max_by(status, ordered_at) AS latest_status FROM orders GROUP BY customer_id;

-- crm-28
SELECT customer_id, collect_set(status) AS seen FROM orders GROUP BY customer_id;

-- crm-29
SELECT customer_id, concat_ws(',', sort_array(collect_list(status))) AS path
FROM orders GROUP BY customer_id;

-- crm-30
SELECT to_date(signed_up) AS cohort, count(DISTINCT o.customer_id)
FROM customers c JOIN orders o USING (customer_id) GROUP BY 1;

-- crm-31
SELECT a.customer_id, b.customer_id AS twin
FROM customers a JOIN customers b ON a.country = b.country AND a.customer_id < b.customer_id AND
levenshtein(a.full_name, b.full_name) < 2;

-- crm-32
SELECT initcap(full_name) AS name, upper(country) AS country FROM customers;

-- crm-33
SELECT to_json(struct(customer_id, email, address)) AS message FROM customers;

-- crm-34
SELECT customer_id FROM customers WHERE month(born) = 5 AND day(born) <= 15;

-- crm-35
SELECT customer_id FROM customers EXCEPT SELECT customer_id FROM orders;

-- crm-36
SELECT customer_id
FROM orders WHERE region = 'emea' INTERSECT SELECT user_id
FROM events WHERE kind = 'buy';

-- crm-37
SELECT c.country, count(*) AS open
FROM tickets t JOIN customers c USING (customer_id) WHERE t.priority = 2 GROUP BY 1;

-- crm-38
SELECT customer_id, pmod(hash(customer_id), 100) < 10 AS in_holdout FROM customers;

-- crm-39
SELECT customer_id, abs(xxhash64(email) % 2) AS variant, uuid() AS token FROM customers;

-- crm-40
SELECT customer_id, nvl2(address.zip, 'known', 'missing') AS zip, nullif(country, 'US') AS abroad
FROM customers;

-- web-1
SELECT kind, count(*), approx_count_distinct(user_id) AS users FROM events GROUP BY kind;

-- web-2
SELECT cast(ts AS date) AS day, count(DISTINCT user_id) AS dau, count(DISTINCT session_id) AS
sessions
FROM events GROUP BY 1;

-- web-3
SELECT date_trunc('HOUR', ts) AS hour, count(*) FROM events WHERE kind = 'click' GROUP BY 1;

-- web-4
SELECT window(ts, '15 minutes').start AS slot, count(*)
FROM events GROUP BY window(ts, '15 minutes');

-- web-5
SELECT user_id, session_window(ts, '30 minutes') AS visit, count(*)
FROM events GROUP BY user_id, session_window(ts, '30 minutes');

-- web-6
WITH g AS (SELECT user_id, ts, CASE WHEN cast(ts AS long) - cast(lag(ts) OVER (PARTITION BY user_id
ORDER BY ts) AS long) > 1800 THEN 1 ELSE 0 END AS gap FROM events) SELECT user_id, sum(gap) OVER
(PARTITION BY user_id ORDER BY ts) AS visit
FROM g;

-- web-7
SELECT parse_url(url, 'QUERY', 'utm_source') AS source, parse_url(url, 'PATH') AS path, count(*)
FROM events GROUP BY 1, 2;

-- web-8
SELECT regexp_extract(url, '/p/(\\d+)', 1) AS product, count(*) FROM events GROUP BY 1;

-- web-9
SELECT CASE WHEN agent LIKE '%iPhone%' THEN 'ios' WHEN agent LIKE '%Windows%' THEN 'pc' ELSE
'other' END AS device, count(*)
FROM events GROUP BY 1;

-- web-10
SELECT count(*) FROM events WHERE agent RLIKE 'bot|crawler|Chrome';

-- web-11
SELECT count(*) FROM events WHERE agent RLIKE '(?i)iphone|android';

-- web-12
SELECT get_json_object(payload, '$.page') AS page, count(*) FROM events GROUP BY 1;

-- web-13
SELECT p.page, avg(p.ms)
FROM (SELECT from_json(payload, 'page string, ms int') AS p FROM events) GROUP BY 1;

-- web-14
SELECT event_id, page, ms FROM events LATERAL VIEW json_tuple(payload, 'page', 'ms') j AS page, ms;

-- web-15
SELECT event_id, parse_json(payload):ms::int AS ms FROM events;

-- web-16
SELECT props['campaign'] AS campaign, sum(if(kind = 'buy', 1, 0)) AS conversions
FROM events GROUP BY 1;

-- web-17
SELECT key, value, count(*)
FROM events LATERAL VIEW explode(props) p AS key, value GROUP BY key, value;

-- web-18
SELECT event_id, map_keys(props) AS names, size(props) AS n
FROM events WHERE map_contains_key(props, 'campaign');

-- web-19
SELECT timestamp_millis(epoch_ms) AS at, kind FROM events;

-- web-20
SELECT from_unixtime(epoch_ms / 1000, 'yyyy-MM-dd') AS day, count(*) FROM events GROUP BY 1;

-- web-21
SELECT cast(epoch_ms / 1000 AS timestamp) AS at, user_id FROM events WHERE duration_ms > 500;

-- web-22
SELECT hour(from_utc_timestamp(ts, 'Asia/Tokyo')) AS local_hour, count(*) FROM events GROUP BY 1;

-- web-23
SELECT kind, percentile(duration_ms, array(0.5, 0.95, 0.99)) AS latency FROM events GROUP BY kind;

-- web-24
SELECT kind, approx_percentile(duration_ms, 0.95) AS p95, avg(duration_ms) AS mean
FROM events GROUP BY kind;

-- web-25
SELECT session_id, max(kind = 'view') AS viewed, bool_or(kind = 'buy') AS bought
FROM events GROUP BY session_id;

-- web-26
SELECT kind, lead(kind) OVER (PARTITION BY session_id ORDER BY ts) AS next_kind FROM events;

-- web-27
SELECT DISTINCT session_id, first_value(url) OVER (PARTITION BY session_id ORDER BY ts) AS landing
FROM events;

-- web-28
SELECT session_id, transform(array_sort(collect_list(struct(ts, kind))), x -> x.kind) AS path
FROM events GROUP BY session_id;

-- web-29
SELECT substring_index(ip, '.', 3) AS subnet, count(*) AS hits
FROM events GROUP BY 1 ORDER BY hits DESC, subnet LIMIT 20;

-- web-30
SELECT input_file_name() AS file, count(*) FROM events GROUP BY 1;

-- web-31
SELECT e.event_id, c.country, input_file_name() AS source
FROM (SELECT * FROM events) e, LATERAL (SELECT 'DE' AS country) c;

-- web-32
SELECT _metadata.file_name, max(ts) FROM events GROUP BY 1;

-- web-33
SELECT * FROM events TABLESAMPLE (5 PERCENT);

-- web-34
SELECT event_id FROM events WHERE rand(42) < 0.1;

-- web-35
SELECT monotonically_increasing_id() AS row_id, user_id, current_timestamp() AS loaded_at
FROM events;

-- web-36
SELECT user_id, count(*) OVER (PARTITION BY user_id ORDER BY cast(ts AS long) RANGE BETWEEN 3600
PRECEDING AND CURRENT ROW) AS last_hour FROM events;

-- web-37
SELECT user_id, count(*) OVER (PARTITION BY user_id ORDER BY ts RANGE BETWEEN INTERVAL 1 DAY
PRECEDING AND CURRENT ROW) AS last_day FROM events;

-- web-38
SELECT v.user_id, count(*)
FROM events v JOIN events b ON v.user_id = b.user_id AND b.ts BETWEEN v.ts AND v.ts + INTERVAL 7
DAYS WHERE b.kind = 'buy' GROUP BY 1;

-- web-39
SELECT event_id
FROM events WHERE ts >= '2024-03-15 00:00:00' AND instr(url, 'utm_') > 0 AND startswith(ip,
'10.0.1');

-- web-40
SELECT str_to_map(substring_index(url, '?', -1), '&', '=')['x'] AS x FROM events;

-- iot-1
SELECT sensor_id, min(celsius), max(celsius), avg(celsius), stddev(celsius)
FROM readings GROUP BY sensor_id;

-- iot-2
SELECT sensor_id, round(avg(celsius), 1) AS mean
FROM readings WHERE quality > 0 GROUP BY sensor_id;

-- iot-3
SELECT sensor_id, celsius * 9 / 5 + 32 AS fahrenheit, cast(humidity AS int) AS humidity
FROM readings;

-- iot-4
SELECT sensor_id, ts, avg(celsius) OVER (PARTITION BY sensor_id ORDER BY ts ROWS BETWEEN 5
PRECEDING AND 5 FOLLOWING) AS smooth FROM readings;

-- iot-5
SELECT sensor_id, (celsius - avg(celsius) OVER w) / stddev(celsius) OVER w AS z
FROM readings WINDOW w AS (PARTITION BY sensor_id);

-- iot-6
WITH s AS (SELECT sensor_id, avg(celsius) AS mu, stddev_pop(celsius) AS sd FROM readings GROUP BY
1) SELECT r.* FROM readings r JOIN s USING (sensor_id) WHERE abs(celsius - mu) > 1.2 * sd;

-- iot-7
SELECT sensor_id, last(nullif(humidity, 0), true) OVER (PARTITION BY sensor_id ORDER BY ts ROWS
UNBOUNDED PRECEDING) AS filled FROM readings;

-- iot-8
SELECT corr(celsius, humidity), covar_samp(celsius, humidity) FROM readings;

-- iot-9
SELECT sensor_id, regr_slope(celsius, unix_timestamp(ts)) AS trend FROM readings GROUP BY 1;

-- iot-10
SELECT sensor_id, skewness(celsius), kurtosis(celsius) FROM readings GROUP BY 1;

-- iot-11
SELECT sensor_id, median(celsius) FROM readings GROUP BY 1;

-- iot-12
SELECT sensor_id, max(local_time) AS last_seen FROM readings GROUP BY 1;

-- iot-13
SELECT date(local_time) AS day, hour(local_time) AS h, avg(humidity) FROM readings GROUP BY 1, 2;

-- iot-14
SELECT timestamp_seconds(floor(unix_timestamp(ts) / 300) * 300) AS slot, avg(celsius)
FROM readings GROUP BY 1;

-- iot-15
SELECT sensor_id, array_max(samples) - array_min(samples) AS spread, element_at(samples, -1) AS
latest
FROM readings;

-- iot-16
SELECT sensor_id, filter(samples, s -> s > 2) AS high FROM readings;

-- iot-17
SELECT sensor_id, pos, sample FROM readings LATERAL VIEW posexplode(samples) s AS pos, sample;

-- iot-18
SELECT sensor_id, slice(sort_array(samples), 1, 2) AS lowest FROM readings;

-- iot-19
SELECT hex(raw) AS dump, length(raw) AS bytes, crc32(raw) AS checksum FROM readings;

-- iot-20
SELECT base64(raw) AS encoded FROM readings WHERE quality = 2;

-- iot-21
SELECT sensor_id, cast(raw AS string) AS text, quality & 1 AS low_bit FROM readings;

-- iot-22
SELECT width_bucket(celsius, 15, 25, 10) AS bin, count(*) FROM readings GROUP BY 1;

-- iot-23
SELECT ln(humidity + 1) AS a, exp(-celsius / 10) AS b, sqrt(pow(celsius, 2) + 1) AS c
FROM readings WHERE NOT isnan(celsius);

-- iot-24
SELECT sensor_id, greatest(least(celsius, 24), 16) AS clamped, sign(celsius - lag(celsius) OVER
(PARTITION BY sensor_id ORDER BY ts)) AS direction FROM readings;

-- iot-25
SELECT sensor_id, timestampdiff(SECOND, lag(ts) OVER (PARTITION BY sensor_id ORDER BY ts), ts) AS
gap
FROM readings;

-- iot-26
SELECT sensor_id, stack(2, 'celsius', celsius, 'humidity', double(humidity)) AS (metric, value)
FROM readings;

-- iot-27
SELECT *
FROM (SELECT sensor_id, celsius, double(humidity) AS humidity FROM readings) UNPIVOT (value FOR
metric IN (celsius, humidity));

-- iot-28
SELECT sensor_id, min_by(ts, celsius) AS coldest_at, mode(quality) AS usual
FROM readings GROUP BY 1;

-- iot-29
SELECT r.id AS sensor_id
FROM range(20) r LEFT JOIN readings x ON r.id = x.sensor_id WHERE x.sensor_id IS NULL;

-- iot-30
SELECT /*+ REPARTITION(4, sensor_id) */ sensor_id, ts, celsius FROM readings SORT BY sensor_id, ts;

-- hr-1
SELECT dept, count(*), avg(salary), max(salary) - min(salary) AS span
FROM employees WHERE left_on IS NULL GROUP BY dept;

-- hr-2
SELECT e.name, m.name AS manager FROM employees e LEFT JOIN employees m ON e.manager_id = m.emp_id;

-- hr-3
SELECT *
FROM (SELECT name, dept, dense_rank() OVER (PARTITION BY dept ORDER BY salary DESC) AS place FROM
employees) WHERE place <= 3;

-- hr-4
SELECT name, percent_rank() OVER (ORDER BY salary) AS pr, cume_dist() OVER (ORDER BY salary) AS cd
FROM employees;

-- hr-5
SELECT name, datediff(coalesce(left_on, current_date()), hired) AS tenure FROM employees;

-- hr-6
SELECT name, left_on - hired AS served FROM employees WHERE left_on IS NOT NULL;

-- hr-7
SELECT name, hired + INTERVAL 6 MONTHS AS probation_ends FROM employees;

-- hr-8
SELECT name, hired + 90 AS review, next_day(hired, 'MON') AS first_monday FROM employees;

-- hr-9
SELECT trim(skill) AS skill, count(*)
FROM employees LATERAL VIEW explode(split(skills, ',')) s AS skill GROUP BY 1;

-- hr-10
SELECT name FROM employees WHERE find_in_set('spark', skills) > 0;

-- hr-11
SELECT dept, listagg(name, ', ') AS people FROM employees GROUP BY dept;

-- hr-12
SELECT name, cast(salary * 1.035 AS decimal(10,2)) AS raised FROM employees;

-- hr-13
SELECT name, ceil(salary / 1000) * 1000 AS band FROM employees ORDER BY band DESC, name;

-- hr-14
SELECT format_string('%s (%s)', name, dept) AS label FROM employees;

-- hr-15
SELECT name || ' / ' || dept AS label, length(name) AS n FROM employees;

-- hr-16
SELECT name, max(name) OVER (PARTITION BY dept) AS last_in_dept FROM employees;

-- hr-17
SELECT e.name, b.band
FROM employees e JOIN (VALUES (0, 60000, 'A'), (60000, 200000, 'B')) AS b(lo, hi, band) ON e.salary
>= b.lo AND e.salary < b.hi;

-- hr-18
SELECT e.name, count(*) AS paid_more
FROM employees e JOIN employees o ON o.salary > e.salary GROUP BY e.name;

-- hr-19
SELECT name, salary, (SELECT max(salary) FROM employees) AS top, (SELECT min(salary) FROM
employees) AS bottom FROM employees;

-- hr-20
SELECT emp_id, explode(sequence(hired, date_add(hired, 4))) AS onboarding_day FROM employees;

-- hr-21
SELECT extract(YEAR FROM hired) AS y, count(*) AS hires, sum(count(*)) OVER (ORDER BY extract(YEAR
FROM hired)) AS headcount FROM employees GROUP BY 1;

-- hr-22
SELECT dept, any_value(name), first(hired), count(DISTINCT manager_id)
FROM employees GROUP BY dept;

-- hr-23
SELECT decode(dept, 'Sales', 1, 'Ops', 2, 0) AS code, make_date(2025, month(hired), 1) AS
anniversary
FROM employees;

-- hr-24
SELECT name FROM employees WHERE dept ILIKE 'r&d' ORDER BY hired LIMIT 5 OFFSET 2;

-- finance-1
SELECT account, sum(amount) AS balance FROM ledger GROUP BY account;

-- finance-2
SELECT avg(amount) AS mean_amount FROM ledger WHERE currency = 'EUR';

-- finance-3
SELECT account, booked, sum(amount) OVER (PARTITION BY account ORDER BY booked, txn_id) AS running
FROM ledger;

-- finance-4
SELECT account, sum(amount) OVER (PARTITION BY account ORDER BY txn_id ROWS 9 PRECEDING) AS
last_ten
FROM ledger;

-- finance-5
SELECT account, sum(CASE WHEN amount > 0 THEN amount ELSE 0 END) AS credit, sum(CASE WHEN amount <
0 THEN -amount ELSE 0 END) AS debit FROM ledger GROUP BY account;

-- finance-6
SELECT l.account, sum(l.amount * r.rate) AS eur
FROM ledger l JOIN rates r USING (currency) GROUP BY 1;

-- finance-7
SELECT txn_id, to_date(value_date, 'dd.MM.yyyy') AS value_date FROM ledger;

-- finance-8
SELECT txn_id, try_cast(fee_text AS decimal(12,2)) AS fee FROM ledger;

-- finance-9
SELECT sum(cast(fee_text AS double)) AS fees FROM ledger WHERE fee_text <> '';

-- finance-10
SELECT txn_id, bround(amount, 2) AS rounded FROM ledger;

-- finance-11
SELECT txn_id, round(abs(amount) * 0.19, 2) AS vat FROM ledger WHERE amount <> 0;

-- finance-12
SELECT account, try_divide(sum(amount), count(*)) AS per_txn FROM ledger GROUP BY account;

-- finance-13
SELECT account, amount, count(*) FROM ledger GROUP BY account, amount HAVING count(*) > 1;

-- finance-14
SELECT /*+ MERGE(b) */ coalesce(a.txn_id, b.order_id) AS id, a.amount - b.total AS difference
FROM ledger a FULL OUTER JOIN orders b ON a.txn_id = b.order_id WHERE NOT a.amount <=> b.total;

-- finance-15
SELECT 'ledger' AS source, count(*) AS n
FROM ledger UNION ALL SELECT 'orders', count(*)
FROM orders;

-- finance-16
SELECT booked AS day FROM ledger UNION SELECT order_date FROM orders;

-- finance-17
SELECT cast(date_format(booked, 'yyyyMMdd') AS int) AS date_key, amount FROM ledger;

-- finance-18
SELECT year(booked) * 100 + month(booked) AS period, currency, sum(amount)
FROM ledger GROUP BY GROUPING SETS ((year(booked) * 100 + month(booked), currency), (currency));

-- finance-19
SELECT account, booked AS valid_from, coalesce(date_sub(lead(booked) OVER (PARTITION BY account
ORDER BY booked), 1), DATE'9999-12-31') AS valid_to FROM ledger;

-- finance-20
SELECT translate(fee_text, '.', ',') AS german, substr(account, 3) AS number FROM ledger;

-- finance-21
SELECT element_at(map('EUR', 1.0, 'USD', 0.92), currency) * amount AS eur FROM ledger;

-- finance-22
SELECT txn_id
FROM ledger WHERE account IN ('AC1', 'AC2', 'AC3', 'AC4', 'AC5', 'AC6', 'AC7', 'AC8', 'AC9',
'AC10', 'AC11', 'AC12') AND weekday(booked) >= 5;

-- catalog-1
SELECT sku, attributes['color'] AS color, cast(attributes['size'] AS int) AS size FROM products;

-- catalog-2
SELECT sku, ltrim(title) AS title, price / weight_kg AS per_kg
FROM products WHERE contains(title, 'Pro');

-- catalog-3
SELECT sku, sqrt(aggregate(transform(embedding, x -> x * x), 0D, (a, x) -> a + x)) AS norm
FROM products;

-- catalog-4
SELECT sku, embedding[0] + embedding[1] AS score FROM products ORDER BY score DESC LIMIT 3;

-- catalog-5
SELECT category, map_from_entries(collect_list(struct(sku, price))) AS prices
FROM products GROUP BY category;

-- catalog-6
SELECT sku, map_concat(attributes, map('category', category)) AS attributes FROM products;

-- catalog-7
SELECT named_struct('id', product_id, 'price', price) AS product, array(sku, category) AS keys
FROM products;

-- catalog-8
SELECT p.sku, c.country FROM products p CROSS JOIN (SELECT DISTINCT country FROM customers) c;

-- catalog-9
SELECT p.sku, s.sold
FROM products p, LATERAL (SELECT sum(quantity) AS sold FROM items i WHERE i.product_id =
p.product_id) s;

-- catalog-10
SELECT e.event_id, p.sku
FROM events e JOIN products p ON e.url LIKE concat('%/p/', p.product_id, '?%') WHERE e.kind = 'buy';

-- catalog-11
SELECT sku, score(product_id) AS shelf FROM products;

-- catalog-12
SELECT count(*) AS n, count(DISTINCT sku) AS skus, sum(int(price IS NULL)) AS missing, min(title),
max(length(title))
FROM products;

-- catalog-13
SELECT category, count(*) AS n, min(price) AS cheapest, round(max(price) - min(price), 0) AS span
FROM products GROUP BY category ORDER BY n DESC;

-- catalog-14
SELECT p.title
FROM products p LEFT SEMI JOIN items i ON i.product_id = p.product_id AND i.discount > 0.1;

-- catalog-15
SELECT regexp_replace(lower(trim(title)), '\\s+', '-') AS slug FROM products;

-- catalog-16
SELECT sku, CASE category WHEN 'toys' THEN price * 0.9 WHEN 'books' THEN price ELSE price * 0.95
END AS sale_price
FROM products;

-- catalog-17
SELECT sku, rank() OVER (PARTITION BY category ORDER BY price DESC, weight_kg) AS place
FROM products;

-- catalog-18
SELECT sku, cast(price AS string) || ' EUR' AS label, cast(embedding AS string) AS vector
FROM products;

-- catalog-19
SELECT product_id, sum(quantity) / count(DISTINCT order_id) AS per_order
FROM items GROUP BY product_id HAVING sum(quantity) > 10;
