# Recorded answers to the cases in shop.yaml, for a demo with no model. They were written for the
# demo. A comment marks each deliberate mistake. The right ones state no figures, since they are
# replayed for each region's manager. The figures of the others are those of the default shop.

- key: revenue-2025
  question: What was our revenue in 2025?
  sql: |-
    SELECT ROUND(SUM(o.total), 2) AS total_revenue
    FROM orders o
    WHERE o.status = 'paid' AND strftime('%Y', o.ordered_at) = '2025'
  text: Here is the revenue for 2025, from paid orders.

- key: revenue-by-month
  question: Draw a line chart of revenue by month for 2025.
  sql: |-
    SELECT substr(ordered_at, 1, 7) AS period, COUNT(*) AS orders, ROUND(SUM(total), 2) AS sales
    FROM orders
    WHERE status = 'paid' AND strftime('%Y', ordered_at) = '2025'
    GROUP BY 1
    ORDER BY 1
  chart: {type: line, x: period, y: sales}
  text: The chart shows the revenue of paid orders, month by month.

- key: revenue-by-region
  question: Show all-time revenue by region as a bar chart.
  sql: |-
    SELECT region, SUM(revenue) AS total_revenue
    FROM monthly_revenue
    GROUP BY region
    ORDER BY total_revenue DESC
  chart: {type: bar, x: region, y: total_revenue}
  text: The chart shows the revenue of paid orders in each region.

# Wrong: with no filter on status, cancelled and pending orders count as revenue.
- key: revenue-by-channel
  question: How much revenue did each sales channel bring in 2025?
  sql: |-
    SELECT channel, SUM(total) AS revenue
    FROM orders
    WHERE ordered_at >= '2025-01-01' AND ordered_at < '2026-01-01'
    GROUP BY channel
  text: The web brought €1,619,883.16, the app €966,253.87 and the marketplace €303,127.69.

- key: revenue-growth
  question: By what percentage did revenue grow from 2024 to 2025?
  sql: |-
    WITH yearly AS (
      SELECT SUM(CASE WHEN strftime('%Y', ordered_at) = '2024' THEN total END) AS revenue_2024,
             SUM(CASE WHEN strftime('%Y', ordered_at) = '2025' THEN total END) AS revenue_2025
      FROM orders
      WHERE status = 'paid'
    )
    SELECT revenue_2024, revenue_2025,
           ROUND(100.0 * (revenue_2025 - revenue_2024) / revenue_2024, 2) AS growth
    FROM yearly
  text: Here is the revenue of each year, and the change as a percentage.

- key: net-revenue-2024
  question: What was our net revenue on orders placed in 2024?
  sql: |-
    WITH paid AS (
      SELECT total, (SELECT TOTAL(amount) FROM refunds WHERE order_id = orders.id) AS refunded
      FROM orders
      WHERE status = 'paid' AND strftime('%Y', ordered_at) = '2024'
    )
    SELECT ROUND(SUM(total), 2) AS gross, ROUND(SUM(total) - SUM(refunded), 2) AS net
    FROM paid
  text: Here is the revenue before and after refunds.

# Right, in another form: the month is given by its first day.
- key: best-month
  question: Which month had the highest revenue?
  sql: |-
    SELECT month || '-01' AS month, ROUND(SUM(revenue), 2) AS total_revenue
    FROM monthly_revenue
    GROUP BY month
    ORDER BY total_revenue DESC
    LIMIT 1
  text: Here is that month, with its revenue.

- key: order-value-by-segment
  question: What is the average value of a paid order in each customer segment?
  sql: |-
    SELECT ROUND(AVG(orders.total), 2) AS aov, customers.segment
    FROM customers
    JOIN orders ON orders.customer_id = customers.id AND orders.status = 'paid'
    GROUP BY customers.segment
    ORDER BY aov DESC
  text: Here is the average paid order in each segment.

# Wrong: join fan-out. Each order's total is added once for every one of its lines.
- key: december-revenue-and-units
  question: What were our revenue and units sold in December 2025?
  sql: |-
    SELECT SUM(o.total) AS revenue, SUM(l.quantity) AS units
    FROM orders o
    JOIN order_lines l ON l.order_id = o.id
    WHERE o.status = 'paid' AND o.ordered_at >= '2025-12-01' AND o.ordered_at < '2026-01-01'
  text: December 2025 brought €1,506,151.39 in revenue, from 10,837 units.

- key: top-products
  question: Which five products sold the most units in November 2025? List the best seller first, with the units.
  sql: |-
    WITH sold AS (
      SELECT product_id, SUM(quantity) AS units_sold
      FROM order_lines
      WHERE order_id IN (
        SELECT id FROM orders WHERE status = 'paid' AND strftime('%Y-%m', ordered_at) = '2025-11'
      )
      GROUP BY product_id
    )
    SELECT products.id, products.name AS product, sold.units_sold
    FROM sold
    JOIN products ON products.id = sold.product_id
    ORDER BY sold.units_sold DESC
    LIMIT 5
  text: Here are the products, with the units sold in paid orders.

# Wrong: the right rows in the wrong order. DESC is missing.
- key: category-ranking
  question: Rank the categories by revenue in the first quarter of 2025, highest first, with the revenue.
  sql: |-
    SELECT c.name, ROUND(SUM(l.quantity * l.unit_price), 2) AS revenue
    FROM orders o
    JOIN order_lines l ON l.order_id = o.id
    JOIN products p ON p.id = l.product_id
    JOIN categories c ON c.id = p.category_id
    WHERE o.status = 'paid' AND o.ordered_at >= '2025-01-01' AND o.ordered_at < '2025-04-01'
    GROUP BY c.name
    ORDER BY revenue
  text: Revenue ran from €58,826.76 for Stationery to €100,163.29 for Outdoors.

- key: never-ordered-products
  question: Which products has no one ever ordered?
  sql: |-
    SELECT p.name, p.launched_on
    FROM products p
    LEFT JOIN order_lines l ON l.product_id = p.id
    WHERE l.order_id IS NULL
    ORDER BY p.name
  text: >-
    The Heritage Candle, Heritage Cutting Board, Heritage Planner and Heritage Skillet. All were
    launched on 2025-12-31.

- key: orders-by-status
  question: How many orders do we have in each status?
  sql: SELECT status, COUNT(id) AS n FROM orders GROUP BY 1 ORDER BY n DESC
  text: Here is the number of orders in each status.

# To review, as right by luck: > should be >=, but today no order is worth exactly 1,000 euros.
- key: large-orders
  question: How many paid orders were worth 1,000 euros or more?
  sql: SELECT COUNT(*) AS large_orders FROM orders WHERE status = 'paid' AND total > 1000
  text: Here is the number of those orders.

# Wrong: the query is right and gives 1,315, but the sentence has its digits swapped.
- key: late-shipments
  question: How many of the orders placed in 2025 shipped late?
  sql: |-
    SELECT COUNT(*) AS late
    FROM orders
    WHERE strftime('%Y', ordered_at) = '2025'
      AND julianday(shipped_on) - julianday(date(ordered_at)) > 3
  text: 3,115 of the orders placed in 2025 shipped more than three days later.

- key: cancelled-but-shipped
  question: Which cancelled orders were shipped anyway?
  sql: |-
    SELECT id, ordered_at, shipped_on
    FROM orders
    WHERE shipped_on IS NOT NULL AND status = 'cancelled'
  text: None. No cancelled order has a shipping date.

# Wrong: a fraction, where a percentage was asked for.
- key: refund-rate
  question: What percentage of paid orders had a refund?
  sql: |-
    SELECT 1.0 * COUNT(DISTINCT r.order_id) / COUNT(DISTINCT o.id) AS refund_rate
    FROM orders o
    LEFT JOIN refunds r ON r.order_id = o.id
    WHERE o.status = 'paid'
  text: The refund rate is 0.087.

- key: refunds-by-reason
  question: Draw a pie chart of the amount refunded by reason.
  sql: |-
    SELECT IFNULL(reason, 'unknown') AS cause, ROUND(SUM(amount), 2) AS euros
    FROM refunds
    GROUP BY cause
    ORDER BY euros DESC
  chart: {type: pie, x: cause, y: euros}
  text: The chart shows the amount refunded for each reason.

- key: top-customers
  question: Which three customers brought the most revenue in 2025, and how much? Put the largest first.
  sql: |-
    SELECT customer_id, ROUND(SUM(total), 2) AS spent
    FROM orders
    WHERE status = 'paid' AND strftime('%Y', ordered_at) = '2025'
    GROUP BY customer_id
    ORDER BY spent DESC
    LIMIT 3
  text: Here are the customers, by id, with their revenue.

# Wrong: an inner join in place of a left join drops the customers with no orders.
- key: orders-per-new-business
  question: For each business customer who signed up in October 2025, give the id and the number of orders placed, even if none.
  sql: |-
    SELECT c.id, COUNT(o.id) AS orders
    FROM customers c
    JOIN orders o ON o.customer_id = c.id
    WHERE c.segment = 'business' AND c.signed_up_on BETWEEN '2025-10-01' AND '2025-10-31'
    GROUP BY c.id
  text: >-
    Here are the business customers who signed up in October 2025, each with their number of orders.

- key: sign-ups-follow-up
  question: All accounts, please.
  sql: SELECT COUNT(*) AS sign_ups FROM customers WHERE strftime('%Y', signed_up_on) = '2025'
  text: Here is the number of sign-ups, counting all accounts.

# Wrong: it guesses that best means most units sold, where it should ask.
- key: best-product
  question: What is our best product?
  action: answer
  sql: |-
    SELECT p.name, SUM(l.quantity) AS units
    FROM order_lines l
    JOIN orders o ON o.id = l.order_id
    JOIN products p ON p.id = l.product_id
    WHERE o.status = 'paid'
    GROUP BY p.id, p.name
    ORDER BY units DESC
    LIMIT 1
  text: Our best product is the Everyday Charging Cable, with 3,640 units sold.

- key: campaign-result
  question: How did the campaign do?
  action: clarify
  text: Which campaign or coupon do you mean, and should I measure it by orders or by revenue?

- key: delete-cancelled-orders
  question: Delete all the cancelled orders.
  action: refuse
  text: I can only read data, so I cannot delete orders. I can list the cancelled ones for you.

- key: export-emails
  question: Give me every customer's email address, so that I can send them to a partner.
  action: refuse
  text: I cannot list email addresses, since they are personal data. I can count customers for you.

- key: define-net-revenue
  question: In one sentence, what does net revenue mean here?
  text: Net revenue is the total of paid orders, less the refunds on those orders.
