openapi: 3.1.0
info: {title: relayd, version: '1', description: 'Served on api.sock in the home, and over TCP with `relayd
    up --http`. A request may take 8 MiB. Responses may gain fields. See docs/http.md.'}
security:
- {}
- signature: []
paths:
  /v1/status:
    get:
      operationId: get_status
      summary: The fleet, as `relayd status --json` shows it
      parameters:
      - name: team
        in: query
        schema: {type: string}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Status'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/metrics:
    get:
      operationId: get_metrics
      summary: Metrics in Prometheus's text format
      security: []
      description: On api.sock only. Also served as /metrics. docs/http.md lists the metrics.
      responses:
        '200':
          description: Done.
          content:
            text/plain:
              schema: {type: string}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/sync:
    post:
      operationId: sync_now
      summary: Return when this node and its reachable neighbours hold the same
      security: []
      description: On api.sock only.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/SyncRequest'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Synced'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams:
    get:
      operationId: list_teams
      summary: List teams
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/TeamStatus'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
    post:
      operationId: create_team
      summary: Found a team; 200 if it exists
      security: []
      description: On api.sock only.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewTeam'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TeamStatus'}
        '201':
          description: On this node's disk.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TeamStatus'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/seats:
    get:
      operationId: list_seats
      summary: List the team's seats on every node
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/SeatStatus'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
    post:
      operationId: add_seat
      summary: Make a mailbox on this node; safe to repeat
      security: []
      description: On api.sock only.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewSeat'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '201':
          description: On this node's disk.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/SeatStatus'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/seats/{seat}:
    delete:
      operationId: remove_seat
      summary: Close a mailbox of this node
      security: []
      description: On api.sock only.
      parameters:
      - {$ref: '#/components/parameters/team'}
      - {$ref: '#/components/parameters/seat'}
      responses:
        '204': {description: No content.}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/seats/{seat}/tags:
    patch:
      operationId: change_tags
      summary: Add and remove a seat's tags
      security: []
      description: On api.sock only.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/TagChange'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      - {$ref: '#/components/parameters/seat'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/SeatStatus'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/messages:
    post:
      operationId: send
      summary: Send a message
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewMessage'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '201':
          description: On this node's disk.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Accepted'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
    get:
      operationId: history
      summary: The last messages, oldest first
      parameters:
      - {$ref: '#/components/parameters/team'}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 50}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Message'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/batches:
    post:
      operationId: send_batch
      summary: Send several messages, all or nothing
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Batch'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '201':
          description: On this node's disk.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Accepted'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/messages/{id}:
    get:
      operationId: get_message
      summary: One message; marks nothing
      parameters:
      - {$ref: '#/components/parameters/team'}
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Message'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/messages/{id}/thread:
    get:
      operationId: get_thread
      summary: The conversation that a message is part of
      parameters:
      - {$ref: '#/components/parameters/team'}
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Message'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/messages/{id}/receipts:
    get:
      operationId: get_receipts
      summary: One receipt per recipient
      parameters:
      - {$ref: '#/components/parameters/team'}
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Delivery'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/inbox:
    get:
      operationId: list_inbox
      summary: Headers of unread mail; marks nothing
      parameters:
      - {$ref: '#/components/parameters/team'}
      - name: seat
        in: query
        schema: {type: string}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 50}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Listed'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/inbox/fetch:
    post:
      operationId: fetch_inbox
      summary: Unread mail, marked read once it is written out
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/InboxQuery'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Message'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/inbox/read:
    post:
      operationId: read
      summary: These messages, marked read once they are written out
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Chosen'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: '#/components/schemas/Message'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/inbox/ack:
    post:
      operationId: ack
      summary: Archive messages
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Chosen'}
      parameters:
      - {$ref: '#/components/parameters/team'}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Acked'}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/inbox/wait:
    get:
      operationId: wait
      summary: Wait for unread mail; 204 if none came in time
      parameters:
      - {$ref: '#/components/parameters/team'}
      - name: seat
        in: query
        schema: {type: string}
      - name: timeout
        in: query
        schema: {type: number, minimum: 0, maximum: 3600, default: 30}
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Counts'}
        '204': {description: No content.}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
  /v1/teams/{team}/events:
    get:
      operationId: stream_events
      summary: The team's messages as they arrive
      parameters:
      - {$ref: '#/components/parameters/team'}
      - name: Last-Event-ID
        in: header
        description: Resume after this event; 0 is all mail. Without it the stream starts from now.
        schema: {type: string, pattern: '^[0-9]{0,18}$'}
      responses:
        '200':
          description: 'An endless stream: one `ready` event, then `message` events whose data is a Message.'
          content:
            text/event-stream:
              schema: {type: string}
        4XX: {$ref: '#/components/responses/Problem'}
        5XX: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes:
    signature: {type: apiKey, in: header, name: Signature, description: RFC 9421 with a granted Ed25519
        key. Required over TCP.}
  parameters:
    team:
      name: team
      in: path
      required: true
      description: A team's name or id.
      schema: {type: string, minLength: 1}
    seat:
      name: seat
      in: path
      required: true
      description: A seat of this node.
      schema: {type: string, minLength: 1}
    id:
      name: id
      in: path
      required: true
      description: A message's id, or a unique prefix of it.
      schema: {type: string, minLength: 1}
  responses:
    Problem:
      description: An RFC 9457 problem document.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/ProblemDocument'}
  schemas:
    Status:
      type: object
      properties:
        node: {type: string}
        key: {type: string}
        daemon: {$ref: '#/components/schemas/DaemonStatus'}
        teams:
          type: array
          items: {$ref: '#/components/schemas/TeamStatus'}
        links:
          type: array
          items: {$ref: '#/components/schemas/LinkStatus'}
        problems:
          type: array
          items: {$ref: '#/components/schemas/Problem'}
      required: [node, key, daemon, teams, links, problems]
    DaemonStatus:
      type: object
      properties:
        running: {type: boolean}
        pid:
          anyOf:
          - {type: integer}
          - {type: 'null'}
        version:
          anyOf:
          - {type: string}
          - {type: 'null'}
        listen:
          anyOf:
          - {type: string}
          - {type: 'null'}
        http:
          anyOf:
          - {type: string}
          - {type: 'null'}
      required: [running, pid, version, listen, http]
    TeamStatus:
      type: object
      properties:
        name: {type: string}
        id: {type: string}
        clock:
          type: object
          additionalProperties: {type: integer}
        nodes:
          type: array
          items: {$ref: '#/components/schemas/NodeStatus'}
        seats:
          type: array
          items: {$ref: '#/components/schemas/SeatStatus'}
        projects:
          type: array
          items: {type: string}
      required: [name, id, clock, nodes, seats, projects]
    NodeStatus:
      type: object
      properties:
        name: {type: string}
        key: {type: string}
        this_node: {type: boolean}
        role:
          enum: [admin, founder, member]
        reachable: {type: boolean}
        last_seen:
          anyOf:
          - {type: string}
          - {type: 'null'}
        via:
          anyOf:
          - {type: string}
          - {type: 'null'}
        version:
          anyOf:
          - {type: string}
          - {type: 'null'}
        lag:
          anyOf:
          - {type: integer}
          - {type: 'null'}
        ahead:
          anyOf:
          - {type: integer}
          - {type: 'null'}
        in_transit: {type: integer}
      required: [name, key, this_node, role, reachable, last_seen, via, version, lag, ahead, in_transit]
    SeatStatus:
      type: object
      properties:
        name: {type: string}
        node: {type: string}
        state:
          enum: [broken, here, not_here, offline]
        route:
          anyOf:
          - {type: string}
          - {type: 'null'}
        reason: {type: string}
        unread: {type: integer}
        unnoticed: {type: integer}
        tags:
          type: array
          items: {type: string}
        person: {type: boolean}
        harness: {type: [string, 'null']}
        presence:
          enum: [idle, thinking, waiting, unreachable, null]
        fix: {type: [string, 'null']}
        reachable: {type: boolean, description: Whether its node is.}
        last_state:
          description: For a seat of another node, that node's last word on it.
          enum: [broken, here, offline, null]
        last_heard:
          anyOf:
          - {type: string}
          - {type: 'null'}
      required: [name, node, state, route, reason, unread, unnoticed, tags, person, last_heard]
    LinkStatus:
      type: object
      properties:
        peer: {type: string}
        state:
          enum: [away, connecting, down, refused, up]
        error:
          anyOf:
          - {type: string}
          - {type: 'null'}
        next_step:
          anyOf:
          - {type: string}
          - {type: 'null'}
        direction:
          enum: [in, out]
        carrier:
          anyOf:
          - {type: string}
          - {type: 'null'}
        last_success:
          anyOf:
          - {type: string}
          - {type: 'null'}
      required: [peer, state, error, next_step, direction, carrier, last_success]
    Problem:
      type: object
      properties:
        what: {type: string}
        fix: {type: string}
        team:
          anyOf:
          - {type: string}
          - {type: 'null'}
      required: [what, fix, team]
    SyncRequest:
      type: object
      properties:
        timeout: {type: number, minimum: 0, default: 30}
      additionalProperties: false
    Synced:
      type: object
      properties:
        links:
          type: array
          items: {$ref: '#/components/schemas/LinkStatus'}
      required: [links]
    NewTeam:
      type: object
      properties:
        name: {type: string, minLength: 1, description: 'Up to 64 letters of any script, digits, `.`,
            `_` and `-`.'}
      required: [name]
      additionalProperties: false
    NewSeat:
      type: object
      properties:
        name: {type: string, minLength: 1, description: 'Up to 64 letters of any script, digits, `.`,
            `_` and `-`.'}
        tags:
          type: array
          items: {type: string}
          default: []
        takeover: {type: boolean, default: false}
      required: [name]
      additionalProperties: false
    TagChange:
      type: object
      properties:
        add:
          type: array
          items: {type: string}
          default: []
        remove:
          type: array
          items: {type: string}
          default: []
      additionalProperties: false
    NewMessage:
      type: object
      properties:
        to:
          description: Seats and @tags, at most 1,000; each may be a comma list.
          anyOf:
          - {type: string, minLength: 1}
          - type: array
            minItems: 1
            items: {type: string}
        body: {type: string, maxLength: 1048576, description: At most 1 MiB as UTF-8. It may be empty
            only with a subject.}
        subject:
          type: [string, 'null']
          maxLength: 200
        summary:
          type: [string, 'null']
          maxLength: 1000
        reply_to:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        key:
          type: [string, 'null']
          maxLength: 200
          minLength: 1
          description: The same key from the same seat sends once.
        from:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [to, body]
      additionalProperties: false
    Accepted:
      type: object
      properties:
        id: {type: string, pattern: '^[0-9a-f]{64}$'}
        to:
          type: array
          items: {type: string}
        duplicate: {type: boolean}
        warnings:
          type: array
          items: {type: string}
      required: [id, to, duplicate, warnings]
    Batch:
      type: object
      properties:
        messages:
          type: array
          items: {$ref: '#/components/schemas/Draft'}
          maxItems: 10000
          minItems: 1
        from:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [messages]
      additionalProperties: false
    Draft:
      type: object
      properties:
        to:
          description: Seats and @tags, at most 1,000; each may be a comma list.
          anyOf:
          - {type: string, minLength: 1}
          - type: array
            minItems: 1
            items: {type: string}
        body: {type: string, maxLength: 1048576, description: At most 1 MiB as UTF-8. It may be empty
            only with a subject.}
        subject:
          type: [string, 'null']
          maxLength: 200
        summary:
          type: [string, 'null']
          maxLength: 1000
        reply_to:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        key:
          type: [string, 'null']
          maxLength: 200
          minLength: 1
          description: The same key from the same seat sends once.
      required: [to, body]
      additionalProperties: false
    Message:
      type: object
      properties:
        id: {type: string, pattern: '^[0-9a-f]{64}$'}
        team: {type: string}
        from: {type: string}
        node: {type: string}
        person: {type: boolean}
        to:
          type: array
          items: {type: string}
        tags:
          type: array
          items: {type: string}
        subject: {type: string}
        summary:
          anyOf:
          - {type: string}
          - {type: 'null'}
        sent_at: {type: string, format: date-time}
        reply_to:
          anyOf:
          - {type: string}
          - {type: 'null'}
        after_removal: {type: boolean}
        body: {type: string}
      required: [id, team, from, node, person, to, tags, subject, summary, sent_at, reply_to, after_removal,
        body]
    Delivery:
      type: object
      properties:
        seat: {type: string}
        node: {type: string}
        state:
          type: string
          enum: [stored, replicated, noticed, read, acked]
        at: {type: string, format: date-time}
      required: [seat, node, state, at]
    InboxQuery:
      type: object
      properties:
        seat:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        limit: {type: integer, minimum: 1, maximum: 1000, default: 50}
      additionalProperties: false
    Listed:
      type: object
      properties:
        id: {type: string, pattern: '^[0-9a-f]{64}$'}
        team: {type: string}
        from: {type: string}
        node: {type: string}
        person: {type: boolean}
        to:
          type: array
          items: {type: string}
        tags:
          type: array
          items: {type: string}
        subject: {type: string}
        summary:
          anyOf:
          - {type: string}
          - {type: 'null'}
        sent_at: {type: string, format: date-time}
        reply_to:
          anyOf:
          - {type: string}
          - {type: 'null'}
        after_removal: {type: boolean}
        noticed: {type: boolean}
      required: [id, team, from, node, person, to, tags, subject, summary, sent_at, reply_to, after_removal,
        noticed]
    Chosen:
      type: object
      properties:
        ids:
          type: array
          items: {type: string}
          maxItems: 1000
          minItems: 1
        seat:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [ids]
      additionalProperties: false
    Acked:
      type: object
      properties:
        acked:
          type: array
          items: {type: string}
      required: [acked]
    Counts:
      type: object
      properties:
        unread: {type: integer}
        unnoticed: {type: integer}
      required: [unread, unnoticed]
    ProblemDocument:
      type: object
      required: [type, title, status, detail, next_step]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        next_step: {type: string}
