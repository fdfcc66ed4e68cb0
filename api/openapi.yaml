# Generated: python -m relayd_api.openapi > api/openapi.yaml
openapi: 3.1.0
info:
  title: relayd
  version: '1'
  description: Served on api.sock in the home, and over TCP with `relayd up --http`.
    A request may take 8 MiB, a message's body 1 MiB, its subject 200 characters and
    its summary 1,000. Responses may gain fields. See docs/http.md.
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
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: all
        in: query
        required: false
        schema:
          type: boolean
          default: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/sync:
    post:
      operationId: sync_now
      summary: Return when this node and its reachable neighbours are in sync
      description: On api.sock only.
      security: []
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SyncRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Synced'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/node/rename:
    post:
      operationId: rename_node
      summary: Rename this node in all of its teams; its old name leads to the new
      description: On api.sock only.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NodeRename'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/attention:
    get:
      operationId: list_attention
      summary: All that waits for a person, as `relayd attention --json` shows it
      parameters:
      - name: team
        in: query
        required: false
        schema:
          description: Show only this team.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/AttentionItem'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/attention/{id}/dismiss:
    post:
      operationId: dismiss_item
      summary: Hide one item; an agent may not
      description: On api.sock only.
      security: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttentionItem'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/report:
    get:
      operationId: get_report
      summary: 'What has happened since some time: in all teams, or in a granted key''s
        own'
      parameters:
      - name: since
        in: query
        required: false
        schema:
          description: Such as 12h, 22:00 or yesterday.
          type: string
          default: 12h
      - name: team
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: limit
        in: query
        required: false
        schema:
          description: In a section; 0 is all.
          type: integer
          minimum: 0
          maximum: 4611686018427387904
          default: 50
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FleetReport'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/metrics:
    get:
      operationId: get_metrics
      summary: Metrics; also served as /metrics
      description: On api.sock only.
      security: []
      responses:
        '200':
          description: Done.
          content:
            text/plain:
              schema:
                type: string
                description: Prometheus's text format. docs/http.md lists the metrics.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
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
                items:
                  $ref: '#/components/schemas/TeamStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    post:
      operationId: create_team
      summary: Create a team; 200 if it exists
      description: On api.sock only.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewTeam'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TeamStatus'
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TeamStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/broker:
    get:
      operationId: get_broker
      summary: The team's broker and its state
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BrokerStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    put:
      operationId: set_broker
      summary: Use a NATS broker on this node; the login holds the text of each file
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BrokerRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BrokerStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    delete:
      operationId: remove_broker
      summary: Stop using the team's broker
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      responses:
        '204':
          description: No content.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats:
    get:
      operationId: list_seats
      summary: List the team's seats on every node
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: all
        in: query
        required: false
        schema:
          type: boolean
          default: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/SeatStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    post:
      operationId: add_seat
      summary: Make a mailbox on this node; safe to repeat
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewSeat'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SeatStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/prune:
    post:
      operationId: prune_seats
      summary: Close this node's long-unused mailboxes
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Prune'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Pruned'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}:
    delete:
      operationId: remove_seat
      summary: Close a mailbox of this node
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      responses:
        '204':
          description: No content.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/rename:
    post:
      operationId: rename_seat
      summary: Rename a seat of this node; its old name leads to the new
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SeatRename'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SeatStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/tags:
    patch:
      operationId: change_tags
      summary: Add and remove a seat's tags
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TagChange'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SeatStatus'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages:
    post:
      operationId: send
      summary: Send a message
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewMessage'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    get:
      operationId: history
      summary: The last messages, oldest first
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: limit
        in: query
        required: false
        schema:
          description: At most this many messages.
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
      - name: since
        in: query
        required: false
        schema:
          description: Such as 12h, 22:00, yesterday or 2026-09-01.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/batches:
    post:
      operationId: send_batch
      summary: Send several messages, all or nothing
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Batch'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Accepted'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages/{id}/reply:
    post:
      operationId: reply
      summary: Answer a message's sender, or everyone, and mark it read
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewReply'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages/{id}/retract:
    post:
      operationId: retract
      summary: Take one's own message out of every inbox
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Retract'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Retraction'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages/{id}:
    get:
      operationId: get_message
      summary: One message; marks nothing
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages/{id}/thread:
    get:
      operationId: get_thread
      summary: The conversation that a message is part of
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/messages/{id}/receipts:
    get:
      operationId: get_receipts
      summary: One receipt per recipient
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Delivery'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/files/prune:
    post:
      operationId: prune_files
      summary: Remove cached files from this node
      description: On api.sock only.
      security: []
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FilePrune'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PruneResult'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/uploads:
    post:
      operationId: upload_file
      summary: Store a file of up to 1 GiB, to attach it by the id that is returned
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: name
        in: query
        required: true
        schema:
          description: The label that readers see.
          type: string
          minLength: 1
      - name: sha256
        in: query
        required: false
        schema:
          description: In hex. A granted key must give it, so that it is signed.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      requestBody:
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Upload'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/files:
    get:
      operationId: list_files
      summary: The last attachments, with their state on this node
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: limit
        in: query
        required: false
        schema:
          description: The last N; 0 is all.
          type: integer
          minimum: 0
          maximum: 4611686018427387904
          default: 50
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/ListedFile'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/files/{id}:
    get:
      operationId: download_file
      summary: Wait for a file of a message, post or task note, and get its bytes
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      - name: name
        in: query
        required: false
        schema:
          description: Needed if there are several.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: timeout
        in: query
        required: false
        schema:
          description: How long to wait, in seconds.
          type: number
          minimum: 0
          maximum: 3600
          default: 30
      responses:
        '200':
          description: Done.
          content:
            application/octet-stream:
              schema:
                type: string
                description: The file. Its ETag is its SHA-256, and Range is honoured.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/erasures:
    post:
      operationId: erase
      summary: Erase one's own message, post, task note or handover; again, see who
        has confirmed
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewErasure'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErasureReport'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/search:
    get:
      operationId: search
      summary: 'Find messages, newest first: in all teams, or in a granted key''s
        own'
      parameters:
      - name: q
        in: query
        required: true
        schema:
          maxLength: 1000
          description: See docs/search.md.
          type: string
      - name: team
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
      - name: older_than
        in: query
        required: false
        schema:
          description: The id of the last hit of the page before.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: timezone
        in: query
        required: false
        schema:
          description: Of the query's dates. By default, the node's.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Hit'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/inbox:
    get:
      operationId: list_inbox
      summary: Headers of unread mail; marks nothing
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: limit
        in: query
        required: false
        schema:
          description: At most this many messages.
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
      - name: seat
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Listed'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/inbox/fetch:
    post:
      operationId: fetch_inbox
      summary: Unread mail, marked read once it is written out
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InboxQuery'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/inbox/read:
    post:
      operationId: read
      summary: These messages, marked read once they are written out
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Chosen'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/inbox/ack:
    post:
      operationId: ack
      summary: Archive messages
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Chosen'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Acked'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/inbox/wait:
    get:
      operationId: wait
      summary: Wait for unread mail; 204 if none came in time
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: timeout
        in: query
        required: false
        schema:
          description: How long to wait, in seconds.
          type: number
          minimum: 0
          maximum: 3600
          default: 30
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Counts'
        '204':
          description: No content.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/events:
    get:
      operationId: stream_events
      summary: The team's messages as they arrive
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: Last-Event-ID
        in: header
        description: Resume after this event; 0 is all mail. By default, from now.
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            text/event-stream:
              schema:
                type: string
                description: One `ready` event, then `message` events whose data is
                  a Message.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/rooms/{room}:
    get:
      operationId: get_room
      summary: A room of any team
      parameters:
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms:
    get:
      operationId: list_rooms
      summary: List rooms
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    post:
      operationId: create_room
      summary: Open a room; safe to repeat
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewRoom'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/join:
    post:
      operationId: join_room
      summary: Join a room
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RoomJoin'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/leave:
    post:
      operationId: leave_room
      summary: Leave a room
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RoomSeat'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/pin:
    post:
      operationId: pin_in_room
      summary: Pin or unpin a launched agent
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RoomPin'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedRoom'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/posts:
    post:
      operationId: post_in_room
      summary: Post, and join
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewPost'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    get:
      operationId: room_history
      summary: The last posts; marks nothing
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      - name: limit
        in: query
        required: false
        schema:
          description: At most this many messages.
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
      - name: before
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/read:
    post:
      operationId: read_room
      summary: Unseen posts, marked once they are written out
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InboxQuery'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/events:
    get:
      operationId: watch_room
      summary: Posts as they arrive; marks nothing
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      - name: Last-Event-ID
        in: header
        description: Resume after this event; 0 is all mail. By default, from now.
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            text/event-stream:
              schema:
                type: string
                description: As the team's events.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/rooms/{room}/file:
    post:
      operationId: room_file
      summary: Bring the Markdown file up to date
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: room
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A room's id, a unique prefix of it, or a name with no slash.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FileRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RoomFile'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/schedules:
    post:
      operationId: add_schedule
      summary: Send a message later, once or by a cron expression
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewScheduleBody'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    get:
      operationId: list_schedules
      summary: List this node's schedules; an agent or a key sees its own
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Schedule'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/schedules/{id}:
    delete:
      operationId: remove_schedule
      summary: Remove a schedule
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      - name: seat
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '204':
          description: No content.
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/peek:
    post:
      operationId: peek
      summary: A seat's screen, or the end of its transcript
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PeekRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Result'
            text/event-stream:
              schema:
                type: string
                description: 'If the request accepts it and a person must approve:
                  a `waiting` event with a `detail`, then either `result` or `problem`.'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/poke:
    post:
      operationId: poke
      summary: Put stamped text into an agent's input
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PokeRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Result'
            text/event-stream:
              schema:
                type: string
                description: 'If the request accepts it and a person must approve:
                  a `waiting` event with a `detail`, then either `result` or `problem`.'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/keys:
    post:
      operationId: keys
      summary: Press keys in an agent's pane
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/KeysRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Result'
            text/event-stream:
              schema:
                type: string
                description: 'If the request accepts it and a person must approve:
                  a `waiting` event with a `detail`, then either `result` or `problem`.'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/spawn:
    post:
      operationId: spawn
      summary: Start an agent definition in this seat
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SpawnRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Result'
            text/event-stream:
              schema:
                type: string
                description: 'If the request accepts it and a person must approve:
                  a `waiting` event with a `detail`, then either `result` or `problem`.'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/seats/{seat}/stop:
    post:
      operationId: stop
      summary: End a seat's agent
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: seat
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A seat's name or address.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StopRequest'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Result'
            text/event-stream:
              schema:
                type: string
                description: 'If the request accepts it and a person must approve:
                  a `waiting` event with a `detail`, then either `result` or `problem`.'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/audit:
    get:
      operationId: list_audit
      summary: The control requests that this machine has had
      description: On api.sock only.
      security: []
      parameters:
      - name: op
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: team
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: from
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: target
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: decision
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: since_s
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            minimum: 0
            maximum: 10000000000.0
          - type: 'null'
          default: null
      - name: before
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            minimum: 1
            maximum: 9007199254740992
          - type: 'null'
          default: null
      - name: entries
        in: query
        required: false
        schema:
          type: boolean
          default: false
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Numbered'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/approvals:
    get:
      operationId: list_approvals
      summary: The requests and prompts that a person here may answer
      description: On api.sock only.
      security: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Approval'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/nodes/{node}/agents:
    get:
      operationId: node_agents
      summary: The agent definitions that a node can spawn
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: node
        in: path
        required: true
        schema:
          type: string
          minLength: 1
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/DefinitionSummary'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/nodes/{node}/history:
    get:
      operationId: node_history
      summary: When agents started in a node's seats, and how they ended
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: node
        in: path
        required: true
        schema:
          type: string
          minLength: 1
      - name: seat
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: since
        in: query
        required: false
        schema:
          description: Such as 12h, 22:00 or yesterday.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      - name: limit
        in: query
        required: false
        schema:
          description: 0 is all.
          type: integer
          minimum: 0
          maximum: 4611686018427387904
          default: 50
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/BindingSummary'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/nodes/{node}/worktrees:
    get:
      operationId: node_worktrees
      summary: The worktrees of the team's tasks on a node
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: node
        in: path
        required: true
        schema:
          type: string
          minLength: 1
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Worktree'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}/fetch:
    post:
      operationId: fetch_task
      summary: Make a branch of a task's latest commits, in a clone on this machine
      description: On api.sock only.
      security: []
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskFetch'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FetchedWork'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks:
    get:
      operationId: list_tasks
      summary: 'Tasks: open ones first, then by urgency and age'
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: state
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - active
            - backlog
            - blocked
            - cancelled
            - done
            - handed_over
            - ready
          - type: 'null'
          default: null
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - name: skip
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          maximum: 9007199254740992
          default: 0
      - name: since
        in: query
        required: false
        schema:
          description: Such as 12h, 22:00, yesterday or 2026-09-01.
          anyOf:
          - type: string
          - type: 'null'
          default: null
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Summary'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    post:
      operationId: add_task
      summary: Add a task
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewTask'
      responses:
        '201':
          description: Stored on this node's disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/next-task:
    post:
      operationId: claim_next_task
      summary: Claim the best ready task, or 404
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskClaim'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}:
    get:
      operationId: get_task
      summary: A task, with its latest handover and history
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
    patch:
      operationId: edit_task
      summary: Change what a task says
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskEdit'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}/claim:
    post:
      operationId: claim_task
      summary: Claim a task
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskClaim'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}/note:
    post:
      operationId: note_task
      summary: Note progress
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskNote'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}/move:
    post:
      operationId: move_task
      summary: Change a task's state
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskMove'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
  /v1/teams/{team}/tasks/{id}/handover:
    post:
      operationId: hand_over_task
      summary: Hand a task over
      parameters:
      - name: team
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: A team's name or id.
      - name: id
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: An id, or a unique prefix of it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TaskHandover'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detail'
        4XX:
          $ref: '#/components/responses/Problem'
        5XX:
          $ref: '#/components/responses/Problem'
components:
  securitySchemes:
    signature:
      type: apiKey
      in: header
      name: Signature
      description: RFC 9421 with a granted Ed25519 key. Required over TCP.
  responses:
    Problem:
      description: An RFC 9457 problem document.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDocument'
  schemas:
    ProblemDocument:
      title: ProblemDocument
      type: object
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        detail:
          type: string
        next_step:
          type: string
      required:
      - type
      - title
      - status
      - detail
      - next_step
    Status:
      title: Status
      type: object
      properties:
        node:
          type: string
        key:
          type: string
        daemon:
          $ref: '#/components/schemas/DaemonStatus'
        teams:
          type: array
          items:
            $ref: '#/components/schemas/TeamStatus'
        links:
          type: array
          items:
            $ref: '#/components/schemas/LinkStatus'
        problems:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
        attention:
          type: array
          items:
            $ref: '#/components/schemas/AttentionItem'
          default: []
        files:
          anyOf:
          - $ref: '#/components/schemas/FileStatus'
          - type: 'null'
          default: null
        advice:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
          default: []
        brokers:
          type: array
          items:
            $ref: '#/components/schemas/BrokerStatus'
          default: []
      required:
      - node
      - key
      - daemon
      - teams
      - links
      - problems
    DaemonStatus:
      title: DaemonStatus
      type: object
      properties:
        running:
          type: boolean
        pid:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        version:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        listen:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        http:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - running
    TeamStatus:
      title: TeamStatus
      type: object
      properties:
        name:
          type: string
        id:
          type: string
        clock:
          type: object
          additionalProperties:
            type: integer
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeStatus'
        seats:
          type: array
          items:
            $ref: '#/components/schemas/SeatStatus'
        projects:
          type: array
          items:
            type: string
        folded_seats:
          type: integer
          default: 0
      required:
      - name
      - id
      - clock
      - nodes
      - seats
      - projects
    NodeStatus:
      title: NodeStatus
      type: object
      properties:
        name:
          type: string
        key:
          type: string
        this_node:
          type: boolean
        role:
          enum:
          - admin
          - founder
          - member
        reachable:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
        via:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        by_broker:
          type: boolean
          default: false
        broker:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        version:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        lag:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        ahead:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        in_transit:
          type: integer
          default: 0
        neighbours:
          type: array
          items:
            type: string
          default: []
        links:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          default: null
        separates:
          type: array
          items:
            type: array
            items:
              type: string
          default: []
      required:
      - name
      - key
      - this_node
      - role
      - reachable
      - last_seen
    SeatStatus:
      title: SeatStatus
      type: object
      properties:
        name:
          type: string
        node:
          type: string
        state:
          enum:
          - broken
          - here
          - not_here
          - offline
        route:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        reason:
          type: string
        unread:
          type: integer
        unnoticed:
          type: integer
        tags:
          type: array
          items:
            type: string
        person:
          type: boolean
        harness:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        presence:
          anyOf:
          - enum:
            - idle
            - limited
            - thinking
            - unreachable
            - waiting
          - type: 'null'
          default: null
        fix:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        reachable:
          type: boolean
          default: true
        last_state:
          anyOf:
          - enum:
            - broken
            - here
            - offline
          - type: 'null'
          default: null
        last_heard:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        generation:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        limit:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        limited_since:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stall:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stalled_since:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        since:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        tasks:
          type: array
          items:
            $ref: '#/components/schemas/HeldTask'
          default: []
        concern:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - name
      - node
      - state
      - reason
      - unread
      - unnoticed
      - tags
      - person
    HeldTask:
      title: HeldTask
      type: object
      properties:
        id:
          type: string
        title:
          type: string
        state:
          type: string
      required:
      - id
      - title
      - state
    LinkStatus:
      title: LinkStatus
      type: object
      properties:
        peer:
          type: string
        state:
          enum:
          - away
          - connecting
          - down
          - refused
          - up
        error:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        next_step:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        direction:
          enum:
          - in
          - out
        carrier:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        last_success:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - peer
      - state
      - direction
    Problem:
      title: Problem
      type: object
      properties:
        what:
          type: string
        fix:
          type: string
        team:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - what
      - fix
    AttentionItem:
      title: AttentionItem
      type: object
      properties:
        id:
          type: string
        kind:
          enum:
          - approval
          - died
          - mail
          - paused
          - problem
          - prompt
          - stalled
        node:
          type: string
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        since:
          type: string
        text:
          type: string
        next_step:
          type: string
        team:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        detail:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stale:
          type: boolean
          default: false
        message:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        room:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - id
      - kind
      - node
      - since
      - text
      - next_step
    FileStatus:
      title: FileStatus
      type: object
      properties:
        count:
          type: integer
          default: 0
        size:
          type: integer
          default: 0
        quota:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        coming:
          type: array
          items:
            $ref: '#/components/schemas/AttachmentInfo'
          default: []
        coming_count:
          type: integer
          default: 0
        undelivered:
          type: object
          additionalProperties:
            type: integer
          default: {}
      required: []
    AttachmentInfo:
      title: AttachmentInfo
      description: This is an attachment as it is shown, with its state on this node.
      type: object
      properties:
        name:
          type: string
        size:
          type: integer
        sha256:
          type: string
        state:
          enum:
          - coming
          - gone
          - here
        received:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        reason:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - name
      - size
      - sha256
      - state
    BrokerStatus:
      title: BrokerStatus
      type: object
      properties:
        team:
          type: string
        urls:
          type: array
          items:
            type: string
        state:
          enum:
          - connecting
          - down
          - full
          - lying
          - refused
          - stopped
          - up
          - wiped
        error:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        next_step:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        last_success:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        carries_mail:
          type: boolean
          default: false
      required:
      - team
      - urls
      - state
    SyncRequest:
      title: SyncRequest
      type: object
      properties:
        timeout:
          type: number
          minimum: 0
          default: 30
      required: []
      additionalProperties: false
    Synced:
      title: Synced
      type: object
      properties:
        links:
          type: array
          items:
            $ref: '#/components/schemas/LinkStatus'
        brokers:
          type: array
          items:
            $ref: '#/components/schemas/BrokerStatus'
          default: []
      required:
      - links
    NodeRename:
      title: NodeRename
      description: This gives this node a new name.
      type: object
      properties:
        name:
          maxLength: 64
          minLength: 1
          type: string
      required:
      - name
      additionalProperties: false
    FleetReport:
      title: FleetReport
      type: object
      properties:
        since:
          type: string
        until:
          type: string
        tasks_finished:
          $ref: '#/components/schemas/ReportSection'
        tasks_left:
          $ref: '#/components/schemas/ReportSection'
        agents_started:
          $ref: '#/components/schemas/ReportSection'
        agents_ended:
          $ref: '#/components/schemas/ReportSection'
        waits:
          $ref: '#/components/schemas/ReportSection'
        mail:
          $ref: '#/components/schemas/ReportSection'
      required:
      - since
      - until
      - tasks_finished
      - tasks_left
      - agents_started
      - agents_ended
      - waits
      - mail
    ReportSection:
      title: ReportSection
      type: object
      properties:
        count:
          type: integer
          default: 0
        items:
          type: array
          items:
            $ref: '#/components/schemas/ReportItem'
          default: []
      required: []
    ReportItem:
      title: ReportItem
      type: object
      properties:
        team:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        seat:
          anyOf:
          - type: string
          - type: 'null'
        at:
          type: string
        text:
          type: string
        id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        seconds:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
      required:
      - team
      - node
      - seat
      - at
      - text
    NewTeam:
      title: NewTeam
      type: object
      properties:
        name:
          maxLength: 64
          minLength: 1
          type: string
      required:
      - name
      additionalProperties: false
    BrokerRequest:
      title: BrokerRequest
      type: object
      properties:
        url:
          description: nats://HOST or tls://HOST; several are joined by commas.
          type: string
        login:
          $ref: '#/components/schemas/BrokerLogin'
          default: {}
        check:
          description: Connect first, and save nothing if that fails.
          type: boolean
          default: true
      required:
      - url
      additionalProperties: false
    BrokerLogin:
      title: BrokerLogin
      description: A login holds the text of each credential and certificate, so it
        depends on no file.
      type: object
      properties:
        user:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        password:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        token:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        creds:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        nkey:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        ca:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        cert:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        key:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    NewSeat:
      title: NewSeat
      description: This asks for a mailbox on this node.
      type: object
      properties:
        name:
          maxLength: 64
          minLength: 1
          type: string
        tags:
          maxItems: 100
          type: array
          items:
            type: string
          default: []
        takeover:
          description: Move it here from another node, with unread mail.
          type: boolean
          default: false
      required:
      - name
      additionalProperties: false
    Prune:
      title: Prune
      description: This says which long-unused seats to remove.
      type: object
      properties:
        older_than:
          description: 'For how long a seat must have been unused. [default: 14d]'
          anyOf:
          - type: string
          - type: 'null'
          default: null
        force:
          description: Also those with unread mail.
          type: boolean
          default: false
        dry_run:
          description: Name them, and remove nothing.
          type: boolean
          default: false
      required: []
      additionalProperties: false
    Pruned:
      title: Pruned
      type: object
      properties:
        removed:
          type: array
          items:
            type: string
        kept:
          type: array
          items:
            type: string
      required:
      - removed
      - kept
    SeatRename:
      title: SeatRename
      description: This gives a seat a new name.
      type: object
      properties:
        name:
          maxLength: 64
          minLength: 1
          type: string
      required:
      - name
      additionalProperties: false
    TagChange:
      title: TagChange
      description: This gives a seat some tags, and takes others from it.
      type: object
      properties:
        add:
          maxItems: 100
          type: array
          items:
            type: string
          default: []
        remove:
          type: array
          items:
            type: string
          default: []
      required: []
      additionalProperties: false
    NewMessage:
      title: NewMessage
      type: object
      properties:
        to:
          description: Seats and @tags; @all is every other seat.
          anyOf:
          - type: string
          - maxItems: 1000
            type: array
            items:
              type: string
        body:
          maxLength: 1048576
          description: Its limit counts bytes of UTF-8.
          type: string
        subject:
          description: By default, the body's first line.
          anyOf:
          - maxLength: 200
            type: string
          - type: 'null'
          default: null
        summary:
          description: A few lines for readers in a hurry.
          anyOf:
          - maxLength: 1000
            type: string
          - type: 'null'
          default: null
        reply_to:
          description: The message that this answers.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        key:
          description: The same key from the same seat sends only once.
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
        replaces:
          description: Your earlier message, which this withdraws.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        expires:
          description: Such as 10m. After that it is not delivered.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        urgent:
          description: Tell a busy agent at its next tool call.
          type: boolean
          default: false
        expect_reply:
          description: Be told if they stop with no reply.
          type: boolean
          default: false
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - to
      - body
      additionalProperties: false
    Accepted:
      title: Accepted
      type: object
      properties:
        id:
          type: string
        to:
          type: array
          items:
            type: string
        duplicate:
          type: boolean
          default: false
        warnings:
          type: array
          items:
            type: string
          default: []
      required:
      - id
      - to
    Batch:
      title: Batch
      type: object
      properties:
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Draft'
          maxItems: 10000
          minItems: 1
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - messages
      additionalProperties: false
    Draft:
      title: Draft
      description: A draft is a message to be sent.
      type: object
      properties:
        to:
          description: Seats and @tags; @all is every other seat.
          anyOf:
          - type: string
          - maxItems: 1000
            type: array
            items:
              type: string
        body:
          maxLength: 1048576
          description: Its limit counts bytes of UTF-8.
          type: string
        subject:
          description: By default, the body's first line.
          anyOf:
          - maxLength: 200
            type: string
          - type: 'null'
          default: null
        summary:
          description: A few lines for readers in a hurry.
          anyOf:
          - maxLength: 1000
            type: string
          - type: 'null'
          default: null
        reply_to:
          description: The message that this answers.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        key:
          description: The same key from the same seat sends only once.
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
        replaces:
          description: Your earlier message, which this withdraws.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        expires:
          description: Such as 10m. After that it is not delivered.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        urgent:
          description: Tell a busy agent at its next tool call.
          type: boolean
          default: false
        expect_reply:
          description: Be told if they stop with no reply.
          type: boolean
          default: false
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
      required:
      - to
      - body
      additionalProperties: false
    NewReply:
      title: NewReply
      type: object
      properties:
        body:
          maxLength: 1048576
          description: Its limit counts bytes of UTF-8.
          type: string
        all:
          description: Also answer the message's other recipients.
          type: boolean
          default: false
        subject:
          description: By default, the body's first line.
          anyOf:
          - maxLength: 200
            type: string
          - type: 'null'
          default: null
        key:
          description: The same key from the same seat sends only once.
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
        urgent:
          description: Tell a busy agent at its next tool call.
          type: boolean
          default: false
        expect_reply:
          description: Be told if they stop with no reply.
          type: boolean
          default: false
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - body
      additionalProperties: false
    Retract:
      title: Retract
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    Retraction:
      title: Retraction
      type: object
      properties:
        id:
          type: string
        already_read_by:
          type: array
          items:
            type: string
      required:
      - id
      - already_read_by
    Message:
      title: Message
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        from:
          type: string
        node:
          type: string
        person:
          type: boolean
        to:
          type: array
          items:
            type: string
        tags:
          type: array
          items:
            type: string
        subject:
          type: string
        summary:
          anyOf:
          - type: string
          - type: 'null'
        sent_at:
          type: string
        reply_to:
          anyOf:
          - type: string
          - type: 'null'
        after_removal:
          type: boolean
        room:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stale:
          anyOf:
          - enum:
            - erased
            - expired
            - replaced
            - retracted
          - type: 'null'
          default: null
        imported:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        helper:
          type: boolean
          default: false
        urgent:
          type: boolean
          default: false
        scheduled:
          type: boolean
          default: false
        from_user:
          type: boolean
          default: false
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/AttachmentInfo'
          default: []
        body:
          type: string
      required:
      - id
      - team
      - from
      - node
      - person
      - to
      - tags
      - subject
      - summary
      - sent_at
      - reply_to
      - after_removal
      - body
    Delivery:
      title: Delivery
      type: object
      properties:
        seat:
          type: string
        node:
          type: string
        state:
          type: string
        at:
          type: string
        stale:
          anyOf:
          - enum:
            - erased
            - expired
            - replaced
            - retracted
          - type: 'null'
          default: null
        missing_files:
          type: array
          items:
            type: string
          default: []
      required:
      - seat
      - node
      - state
      - at
    FilePrune:
      title: FilePrune
      type: object
      properties:
        older_than:
          description: Such as 7d. By default, max_age.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        all:
          description: Remove every cached file, however new.
          type: boolean
          default: false
        damaged:
          description: Only remove damaged files, and fetch them again.
          type: boolean
          default: false
        dry_run:
          description: Only count what would be removed.
          type: boolean
          default: false
      required: []
      additionalProperties: false
    PruneResult:
      title: PruneResult
      description: Each file in the home is counted under one of these.
      type: object
      properties:
        removed:
          $ref: '#/components/schemas/FileTotal'
        undelivered:
          $ref: '#/components/schemas/FileTotal'
        in_use:
          $ref: '#/components/schemas/FileTotal'
        cached:
          $ref: '#/components/schemas/FileTotal'
        waiting_for:
          type: array
          items:
            type: string
          default: []
      required: []
    FileTotal:
      title: FileTotal
      type: object
      properties:
        count:
          type: integer
          default: 0
        size:
          type: integer
          default: 0
      required: []
    Upload:
      title: Upload
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        size:
          type: integer
        sha256:
          type: string
      required:
      - id
      - name
      - size
      - sha256
    ListedFile:
      title: ListedFile
      type: object
      properties:
        name:
          type: string
        size:
          type: integer
        sha256:
          type: string
        state:
          enum:
          - coming
          - gone
          - here
        received:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        reason:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        id:
          type: string
        node:
          type: string
      required:
      - name
      - size
      - sha256
      - state
      - id
      - node
    NewErasure:
      title: NewErasure
      type: object
      properties:
        id:
          type: string
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - id
      additionalProperties: false
    ErasureReport:
      title: ErasureReport
      type: object
      properties:
        id:
          type: string
        kind:
          enum:
          - handover
          - message
          - note
          - post
        confirmed:
          type: array
          items:
            type: string
        unconfirmed:
          type: array
          items:
            type: string
        backups:
          type: array
          items:
            type: string
        backups_elsewhere:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
        warnings:
          type: array
          items:
            type: string
      required:
      - id
      - kind
      - confirmed
      - unconfirmed
      - backups
      - backups_elsewhere
      - warnings
    Hit:
      title: Hit
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        from:
          type: string
        node:
          type: string
        person:
          type: boolean
        to:
          type: array
          items:
            type: string
        tags:
          type: array
          items:
            type: string
        subject:
          type: string
        summary:
          anyOf:
          - type: string
          - type: 'null'
        sent_at:
          type: string
        reply_to:
          anyOf:
          - type: string
          - type: 'null'
        after_removal:
          type: boolean
        room:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stale:
          anyOf:
          - enum:
            - erased
            - expired
            - replaced
            - retracted
          - type: 'null'
          default: null
        imported:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        helper:
          type: boolean
          default: false
        urgent:
          type: boolean
          default: false
        scheduled:
          type: boolean
          default: false
        from_user:
          type: boolean
          default: false
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/AttachmentInfo'
          default: []
        body:
          type: string
        snippet:
          type: string
        highlights:
          type: array
          items:
            type: array
            minItems: 2
            maxItems: 2
            prefixItems:
            - type: integer
            - type: integer
            items: false
      required:
      - id
      - team
      - from
      - node
      - person
      - to
      - tags
      - subject
      - summary
      - sent_at
      - reply_to
      - after_removal
      - body
      - snippet
      - highlights
    Listed:
      title: Listed
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        from:
          type: string
        node:
          type: string
        person:
          type: boolean
        to:
          type: array
          items:
            type: string
        tags:
          type: array
          items:
            type: string
        subject:
          type: string
        summary:
          anyOf:
          - type: string
          - type: 'null'
        sent_at:
          type: string
        reply_to:
          anyOf:
          - type: string
          - type: 'null'
        after_removal:
          type: boolean
        room:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        stale:
          anyOf:
          - enum:
            - erased
            - expired
            - replaced
            - retracted
          - type: 'null'
          default: null
        imported:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        helper:
          type: boolean
          default: false
        urgent:
          type: boolean
          default: false
        scheduled:
          type: boolean
          default: false
        from_user:
          type: boolean
          default: false
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/AttachmentInfo'
          default: []
        noticed:
          type: boolean
      required:
      - id
      - team
      - from
      - node
      - person
      - to
      - tags
      - subject
      - summary
      - sent_at
      - reply_to
      - after_removal
      - noticed
    InboxQuery:
      title: InboxQuery
      type: object
      properties:
        limit:
          description: At most this many messages.
          type: integer
          minimum: 1
          maximum: 1000
          default: 50
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    Chosen:
      title: Chosen
      type: object
      properties:
        ids:
          description: Message ids.
          type: array
          items:
            type: string
          maxItems: 1000
          minItems: 1
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - ids
      additionalProperties: false
    Acked:
      title: Acked
      type: object
      properties:
        acked:
          type: array
          items:
            type: string
      required:
      - acked
    Counts:
      title: Counts
      type: object
      properties:
        unread:
          type: integer
          default: 0
        unnoticed:
          type: integer
          default: 0
      required: []
    ListedRoom:
      title: ListedRoom
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        team:
          type: string
        members:
          type: array
          items:
            $ref: '#/components/schemas/ListedMember'
      required:
      - id
      - name
      - team
      - members
    ListedMember:
      title: ListedMember
      type: object
      properties:
        seat:
          type: string
        node:
          type: string
        wake:
          enum:
          - all
          - mentions
        pinned:
          type: boolean
      required:
      - seat
      - node
      - wake
      - pinned
    NewRoom:
      title: NewRoom
      type: object
      properties:
        name:
          maxLength: 64
          minLength: 1
          type: string
      required:
      - name
      additionalProperties: false
    RoomJoin:
      title: RoomJoin
      type: object
      properties:
        wake:
          description: Which agents' posts wake you; at first, mentions.
          anyOf:
          - enum:
            - all
            - mentions
          - type: 'null'
          default: null
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    RoomSeat:
      title: RoomSeat
      type: object
      properties:
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    RoomPin:
      title: RoomPin
      type: object
      properties:
        seat:
          type: string
        pinned:
          type: boolean
          default: true
      required:
      - seat
      additionalProperties: false
    NewPost:
      title: NewPost
      type: object
      properties:
        body:
          maxLength: 1048576
          description: Its limit counts bytes of UTF-8.
          type: string
        reply_to:
          description: The post that this answers.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        key:
          description: The same key from the same seat posts only once.
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - body
      additionalProperties: false
    FileRequest:
      title: FileRequest
      type: object
      properties:
        anew:
          description: Rebuild it from the log.
          type: boolean
          default: false
      required: []
      additionalProperties: false
    RoomFile:
      title: RoomFile
      type: object
      properties:
        path:
          type: string
      required:
      - path
    NewScheduleBody:
      title: NewScheduleBody
      type: object
      properties:
        to:
          description: Seats and @tags; your own seat for a reminder.
          anyOf:
          - type: string
          - type: array
            items:
              type: string
        body:
          maxLength: 65536
          type: string
        at:
          description: Once, at 14:30 or 2027-03-01T14:30.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        in:
          description: Once, after a time such as 20m.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        cron:
          description: 'Repeatedly, as in a crontab: ''0 9 * * 1-5''.'
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timezone:
          description: Such as Europe/Paris. By default, the local one.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        subject:
          description: By default, the body's first line.
          anyOf:
          - maxLength: 200
            type: string
          - type: 'null'
          default: null
        expires:
          description: Such as 10m. So long after it is sent, it is not delivered.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        urgent:
          description: Tell a busy agent at its next tool call.
          type: boolean
          default: false
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - to
      - body
      additionalProperties: false
    Schedule:
      title: Schedule
      description: This is a schedule as it is shown.
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        from:
          type: string
        to:
          type: array
          items:
            type: string
        subject:
          type: string
        body:
          type: string
        cron:
          anyOf:
          - type: string
          - type: 'null'
        timezone:
          anyOf:
          - type: string
          - type: 'null'
        next_at:
          anyOf:
          - type: string
          - type: 'null'
        last_at:
          anyOf:
          - type: string
          - type: 'null'
        failure:
          anyOf:
          - type: string
          - type: 'null'
        warnings:
          type: array
          items:
            type: string
          default: []
      required:
      - id
      - team
      - from
      - to
      - subject
      - body
      - cron
      - timezone
      - next_at
      - last_at
      - failure
    PeekRequest:
      title: PeekRequest
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timeout:
          description: Seconds to wait for approval.
          type: number
          minimum: 0
          maximum: 3600
          default: 120.0
        scrollback:
          type: integer
          minimum: 0
          maximum: 2000
          default: 0
        colour:
          type: boolean
          default: false
      required: []
      additionalProperties: false
    Result:
      title: Result
      type: object
      properties:
        outcome:
          enum:
          - pressed
          - shown
          - spawned
          - stopped
          - taken
          - unconfirmed
          - waiting
        reason:
          type: string
          default: ''
        op:
          type: string
          default: ''
        seat:
          type: string
          default: ''
        node:
          type: string
          default: ''
        source:
          anyOf:
          - enum:
            - screen
            - transcript
          - type: 'null'
          default: null
        text:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        pid:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        pane:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        process_gone:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
        pane_gone:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
        binding_released:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
        waiting_for:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        request:
          type: string
          default: ''
      required:
      - outcome
    PokeRequest:
      title: PokeRequest
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timeout:
          description: Seconds to wait for approval.
          type: number
          minimum: 0
          maximum: 3600
          default: 120.0
        text:
          maxLength: 2000
          minLength: 1
          type: string
      required:
      - text
      additionalProperties: false
    KeysRequest:
      title: KeysRequest
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timeout:
          description: Seconds to wait for approval.
          type: number
          minimum: 0
          maximum: 3600
          default: 120.0
        keys:
          minItems: 1
          maxItems: 20
          type: array
          items:
            type: string
      required:
      - keys
      additionalProperties: false
    SpawnRequest:
      title: SpawnRequest
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timeout:
          description: Seconds to wait for approval.
          type: number
          minimum: 0
          maximum: 3600
          default: 120.0
        node:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        agent:
          type: string
        project:
          description: Which of the team's projects there, if it has several.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        room:
          description: The full id of a room for it to join.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        idle_stop:
          description: Seconds that it may go unwatched.
          anyOf:
          - type: number
          - type: 'null'
          default: null
        task:
          description: A ready task for it to hold.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        worktree:
          description: Give that task its own Git worktree and branch.
          type: boolean
          default: false
        base:
          description: Its first commit; by default your HEAD.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        prompt:
          description: Its first prompt.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        model:
          description: A model, as that agent names it.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        resume:
          description: Resume the seat's last conversation, in its folder.
          type: boolean
          default: false
      required:
      - agent
      additionalProperties: false
    StopRequest:
      title: StopRequest
      type: object
      properties:
        from:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        timeout:
          description: Seconds to wait for approval.
          type: number
          minimum: 0
          maximum: 3600
          default: 120.0
        force:
          description: Kill it, and what it has started.
          type: boolean
          default: false
      required: []
      additionalProperties: false
    Numbered:
      title: Numbered
      type: object
      properties:
        at:
          type: string
          default: ''
        request:
          type: string
        op:
          type: string
        team:
          type: string
        from:
          type: string
        key:
          type: string
        target:
          type: string
        text:
          type: string
          default: ''
        decision:
          enum:
          - allowed
          - approved
          - asked
          - denied
          - expired
          - refused
          default: refused
        outcome:
          type: string
          default: ''
        reason:
          type: string
          default: ''
        answered_by:
          type: string
          default: ''
        number:
          type: integer
          default: 0
      required:
      - request
      - op
      - team
      - from
      - key
      - target
    Approval:
      title: Approval
      description: An approval is a control request, or an agent's prompt, that waits
        for a person.
      type: object
      properties:
        id:
          type: string
        op:
          type: string
        team:
          type: string
        from:
          type: string
        target:
          type: string
        text:
          type: string
        expires_at:
          type: string
        node:
          type: string
          default: ''
        kind:
          enum:
          - approval
          - permission
          - question
          default: approval
        since:
          type: string
          default: ''
        options:
          type: array
          items:
            type: string
          default: []
        is_whole:
          type: boolean
          default: true
        renamed_to:
          type: string
          default: ''
      required:
      - id
      - op
      - team
      - from
      - target
      - text
      - expires_at
    DefinitionSummary:
      title: DefinitionSummary
      type: object
      properties:
        name:
          type: string
        description:
          type: string
        capabilities:
          type: array
          items:
            type: string
        installed:
          type: boolean
        program:
          type: string
          default: ''
      required:
      - name
      - description
      - capabilities
      - installed
    BindingSummary:
      title: BindingSummary
      type: object
      properties:
        generation:
          type: integer
        seat:
          type: string
        harness:
          anyOf:
          - type: string
          - type: 'null'
        pid:
          type: integer
        folder:
          anyOf:
          - type: string
          - type: 'null'
        started_at:
          type: string
        ended:
          anyOf:
          - enum:
            - exited
            - released
            - superseded
          - type: 'null'
        ended_at:
          anyOf:
          - type: string
          - type: 'null'
        exit_status:
          anyOf:
          - type: integer
          - type: 'null'
        signal:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - generation
      - seat
      - harness
      - pid
      - folder
      - started_at
      - ended
      - ended_at
      - exit_status
      - signal
    Worktree:
      title: Worktree
      type: object
      properties:
        task:
          type: string
        path:
          type: string
        branch:
          anyOf:
          - type: string
          - type: 'null'
        keeps:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - task
      - path
      - branch
      - keeps
    TaskFetch:
      title: TaskFetch
      type: object
      properties:
        timeout:
          type: number
          minimum: 0
          maximum: 86400
          default: 60
        folder:
          description: The absolute path of a clone on this machine.
          type: string
      required:
      - folder
      additionalProperties: false
    FetchedWork:
      title: FetchedWork
      type: object
      properties:
        task:
          type: string
        branch:
          type: string
        commit:
          type: string
        changed:
          type: boolean
        work:
          $ref: '#/components/schemas/WorkSummary'
        warnings:
          type: array
          items:
            type: string
      required:
      - task
      - branch
      - commit
      - changed
      - work
      - warnings
    WorkSummary:
      title: WorkSummary
      description: This is a task's latest work as it is shown.
      type: object
      properties:
        kind:
          enum:
          - base
          - checkpoint
          - done
          - handover
        by:
          type: string
        node:
          type: string
        at:
          type: string
        branch:
          anyOf:
          - type: string
          - type: 'null'
        commit:
          type: string
        base:
          anyOf:
          - type: string
          - type: 'null'
        diffstat:
          anyOf:
          - $ref: '#/components/schemas/Diffstat'
          - type: 'null'
        warnings:
          type: array
          items:
            type: string
      required:
      - kind
      - by
      - node
      - at
      - branch
      - commit
      - base
      - diffstat
      - warnings
    Diffstat:
      title: Diffstat
      type: object
      properties:
        files:
          type: integer
          minimum: 0
        insertions:
          type: integer
          minimum: 0
        deletions:
          type: integer
          minimum: 0
      required:
      - files
      - insertions
      - deletions
    Summary:
      title: Summary
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        title:
          type: string
        state:
          enum:
          - active
          - backlog
          - blocked
          - cancelled
          - done
          - handed_over
          - ready
        owner:
          anyOf:
          - type: string
          - type: 'null'
        node:
          anyOf:
          - type: string
          - type: 'null'
        provisional:
          type: boolean
        unseen_by:
          type: array
          items:
            type: string
        priority:
          type: integer
        assignee:
          anyOf:
          - type: string
          - type: 'null'
        tag:
          anyOf:
          - type: string
          - type: 'null'
        scope:
          type: array
          items:
            type: string
        after:
          type: array
          items:
            type: string
        waiting_on:
          type: array
          items:
            type: string
        reason:
          type: string
        updated_at:
          type: string
      required:
      - id
      - team
      - title
      - state
      - owner
      - node
      - provisional
      - unseen_by
      - priority
      - assignee
      - tag
      - scope
      - after
      - waiting_on
      - reason
      - updated_at
    NewTask:
      title: NewTask
      type: object
      properties:
        description:
          anyOf:
          - maxLength: 20000
            type: string
          - type: 'null'
          default: null
        acceptance:
          description: How to tell that it is done.
          anyOf:
          - maxLength: 20000
            type: string
          - type: 'null'
          default: null
        scope:
          description: The paths that it touches.
          anyOf:
          - maxItems: 100
            type: array
            items:
              type: string
          - type: 'null'
          default: null
        priority:
          anyOf:
          - description: 0 is the most urgent.
            type: integer
            minimum: 0
            maximum: 4
          - type: 'null'
          default: null
        assignee:
          description: A seat, or an @tag.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        after:
          maxItems: 100
          description: Tasks that must be done first.
          type: array
          items:
            type: string
          default: []
        title:
          maxLength: 200
          minLength: 1
          type: string
        tag:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        not_after:
          maxItems: 100
          description: Dependencies to remove.
          type: array
          items:
            type: string
          default: []
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        backlog:
          description: Keep it back for now.
          type: boolean
          default: false
      required:
      - title
      additionalProperties: false
    Detail:
      title: Detail
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        title:
          type: string
        state:
          enum:
          - active
          - backlog
          - blocked
          - cancelled
          - done
          - handed_over
          - ready
        owner:
          anyOf:
          - type: string
          - type: 'null'
        node:
          anyOf:
          - type: string
          - type: 'null'
        provisional:
          type: boolean
        unseen_by:
          type: array
          items:
            type: string
        priority:
          type: integer
        assignee:
          anyOf:
          - type: string
          - type: 'null'
        tag:
          anyOf:
          - type: string
          - type: 'null'
        scope:
          type: array
          items:
            type: string
        after:
          type: array
          items:
            type: string
        waiting_on:
          type: array
          items:
            type: string
        reason:
          type: string
        updated_at:
          type: string
        description:
          type: string
        acceptance:
          type: string
        handover:
          anyOf:
          - $ref: '#/components/schemas/Happening'
          - type: 'null'
        history:
          type: array
          items:
            $ref: '#/components/schemas/Happening'
        earlier:
          type: integer
          default: 0
        warnings:
          type: array
          items:
            type: string
          default: []
        work:
          anyOf:
          - $ref: '#/components/schemas/WorkSummary'
          - type: 'null'
          default: null
      required:
      - id
      - team
      - title
      - state
      - owner
      - node
      - provisional
      - unseen_by
      - priority
      - assignee
      - tag
      - scope
      - after
      - waiting_on
      - reason
      - updated_at
      - description
      - acceptance
      - handover
      - history
    Happening:
      title: Happening
      type: object
      properties:
        at:
          type: string
        by:
          type: string
        node:
          type: string
        what:
          type: string
        counted:
          type: boolean
        note:
          type: string
        changed:
          type: array
          items:
            type: string
        handover:
          anyOf:
          - $ref: '#/components/schemas/Handover'
          - type: 'null'
        lost:
          type: array
          items:
            type: string
          default: []
        overruled:
          type: object
          additionalProperties:
            type: string
          default: {}
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/AttachmentInfo'
          default: []
        id:
          type: string
          default: ''
      required:
      - at
      - by
      - node
      - what
      - counted
      - note
      - changed
      - handover
    Handover:
      title: Handover
      type: object
      properties:
        state:
          description: Where the work stands.
          type: string
          maxLength: 20000
        next_action:
          description: What to do first.
          type: string
          maxLength: 20000
        files:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        decisions:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        questions:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        verified:
          description: How it was checked.
          type: string
          maxLength: 20000
          default: ''
        branch:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
          default: null
        commit:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
          default: null
      required:
      - state
      - next_action
    TaskClaim:
      title: TaskClaim
      type: object
      properties:
        confirm:
          description: Wait until reachable machines agree.
          type: boolean
          default: false
        timeout:
          type: number
          minimum: 0
          maximum: 3600
          default: 30
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    TaskEdit:
      title: TaskEdit
      type: object
      properties:
        description:
          anyOf:
          - maxLength: 20000
            type: string
          - type: 'null'
          default: null
        acceptance:
          description: How to tell that it is done.
          anyOf:
          - maxLength: 20000
            type: string
          - type: 'null'
          default: null
        scope:
          description: The paths that it touches.
          anyOf:
          - maxItems: 100
            type: array
            items:
              type: string
          - type: 'null'
          default: null
        priority:
          anyOf:
          - description: 0 is the most urgent.
            type: integer
            minimum: 0
            maximum: 4
          - type: 'null'
          default: null
        assignee:
          description: A seat, or an @tag.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        after:
          maxItems: 100
          description: Tasks that must be done first.
          type: array
          items:
            type: string
          default: []
        title:
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
        tag:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        not_after:
          maxItems: 100
          description: Dependencies to remove.
          type: array
          items:
            type: string
          default: []
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    TaskNote:
      title: TaskNote
      type: object
      properties:
        text:
          maxLength: 20000
          type: string
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - text
      additionalProperties: false
    TaskMove:
      title: TaskMove
      type: object
      properties:
        move:
          enum:
          - block
          - cancel
          - done
          - ready
          - release
          - reopen
          - shelve
          - unblock
        note:
          maxLength: 20000
          description: Why, or how.
          type: string
          default: ''
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - move
      additionalProperties: false
    TaskHandover:
      title: TaskHandover
      type: object
      properties:
        seat:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        handover:
          $ref: '#/components/schemas/NewHandover'
        to:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        attach:
          maxItems: 100
          description: The ids of uploads.
          type: array
          items:
            type: string
          default: []
      required:
      - handover
      additionalProperties: false
    NewHandover:
      title: NewHandover
      description: A misspelt field is refused here, though in the log an unknown
        one is passed over.
      type: object
      properties:
        state:
          description: Where the work stands.
          type: string
          maxLength: 20000
        next_action:
          description: What to do first.
          type: string
          maxLength: 20000
        files:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        decisions:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        questions:
          type: array
          items:
            type: string
            maxLength: 1000
          maxItems: 100
          default: []
        verified:
          description: How it was checked.
          type: string
          maxLength: 20000
          default: ''
        branch:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
          default: null
        commit:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
          default: null
      required:
      - state
      - next_action
      additionalProperties: false
