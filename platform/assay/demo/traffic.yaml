# Made-up questions, answers and opinions. Each query is run, as its user, when the demo is built.
rubric: |-
  Pass an answer that does what the question asks and says what it counted. Revenue counts paid
  orders only, and net revenue also takes refunds off. Fail an answer that leaves out a period or
  a condition that the question names.

traces:
  - question: What was our revenue in the last quarter of 2025?
    user: north-manager
    sql: |-
      SELECT ROUND(SUM(total), 2) AS revenue FROM orders
      WHERE status = 'paid' AND ordered_at >= '2025-10-01' AND ordered_at < '2026-01-01'
    text: This adds up the paid orders placed from October to December 2025.
    says: {rating: good}
  - question: How many customers do we have?
    user: south-manager
    sql: SELECT COUNT(*) AS customers FROM customers
    text: This counts every account, including those that have never ordered.
    says: {rating: good}
  - question: What was our net revenue in 2025?
    user: east-manager
    sql: |-
      SELECT ROUND(SUM(total), 2) AS net_revenue FROM orders
      WHERE status = 'paid' AND ordered_at >= '2025-01-01' AND ordered_at < '2026-01-01'
    text: This adds up the paid orders of 2025.
    says: {rating: bad, note: That is the same as revenue. Refunds should come off.}
  - question: Show orders by channel.
    user: west-manager
    sql: SELECT channel, COUNT(*) AS orders FROM orders GROUP BY channel ORDER BY orders DESC
    chart: {type: bar, x: channel, y: orders}
    text: These are all orders, whatever their status.
  - question: Which coupon brought the most revenue?
    user: north-manager
    sql: |-
      SELECT coupon, ROUND(SUM(total), 2) AS revenue FROM orders
      WHERE status = 'paid' GROUP BY coupon ORDER BY revenue DESC LIMIT 1
    text: This is the coupon with the highest revenue.
    says: {rating: bad, note: The coupon is blank.}
    staff_says: {rating: bad, note: "Orders with no coupon must be left out: coupon IS NOT NULL."}
  - question: How many orders are waiting for payment?
    user: south-manager
    sql: SELECT COUNT(*) AS orders FROM orders WHERE status = 'pending'
    text: This counts the pending orders.
    says: {rating: good}
  - question: Where do our new customers come from?
    user: east-manager
    sql: |-
      SELECT COALESCE(referral_source, 'unknown') AS source, COUNT(*) AS customers
      FROM customers GROUP BY source ORDER BY customers DESC
    chart: {type: pie, x: source, y: customers}
    text: These are all customers, by how they heard of us.
    staff_says: {rating: bad, note: It should have asked what counts as new.}
  - question: What is the net revenue for 2025?
    user: west-manager
    sql: |-
      SELECT ROUND(SUM(total), 2) AS net_revenue FROM orders
      WHERE status = 'paid' AND ordered_at >= '2025-01-01' AND ordered_at < '2026-01-01'
    text: This adds up the paid orders of 2025.
    says: {rating: bad, note: Too high.}
  - question: How much have we refunded in all?
    user: north-manager
    sql: SELECT ROUND(SUM(amount), 2) AS refunded FROM refunds
    text: This adds up every refund.
    says: {rating: good}
  - question: How are we doing?
    user: south-manager
    action: clarify
    text: Do you mean revenue, orders or refunds, and for which period?
  - question: Which coupons were used, and how often?
    user: east-manager
    sql: |-
      SELECT coupon, COUNT(*) AS orders FROM orders
      WHERE coupon IS NOT NULL GROUP BY coupon ORDER BY orders DESC
    text: This counts the orders that used each coupon.
    says: {rating: good}
  - question: How many business customers do we have?
    user: west-manager
    sql: SELECT COUNT(*) AS customers FROM customers WHERE segment = 'business'
    text: This counts the accounts in the business segment.
    staff_says: {rating: good}
