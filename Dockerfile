FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
ARG FEATURES=""
RUN cargo build --locked --release --package leat --features "$FEATURES"

FROM debian:bookworm-slim
# Python is for code steps, and the zones are for schedules.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data leat \
    && install -d -o leat -m 700 /data
COPY --from=build /source/target/release/leat /usr/local/bin/leat
USER leat
ENV LEAT_HOME=/data
VOLUME /data
WORKDIR /project
EXPOSE 5328
ENTRYPOINT ["leat"]
CMD ["serve", "--listen", "0.0.0.0:5328"]
