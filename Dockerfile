# Two images:
#   docker build --target small .   a static driftgate and CA certificates, for following appliers
#   docker build .                  also git, ssh, helm and kustomize, for listed sources
#
# Every base is an argument, so that you can use a mirror or pin a digest.

# With cargo, a C compiler and glibc 2.34 or later, whose resolver needs no shared library.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-bookworm
# Debian-based.
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim
# Choose the versions that your applier renders with. One file is taken from each.
ARG HELM_IMAGE=docker.io/alpine/helm:3.19.0
ARG KUSTOMIZE_IMAGE=registry.k8s.io/kustomize/kustomize:v5.8.1

FROM ${HELM_IMAGE} AS helm
FROM ${KUSTOMIZE_IMAGE} AS kustomize

FROM ${BUILD_IMAGE} AS build
# It records the crates in the binary, where SBOM tools and image scanners find them.
RUN cargo install --locked cargo-auditable@0.7.7
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY benches benches
COPY src src
# Linked with glibc, because with musl a review takes 8 to 20% more CPU.
RUN cargo auditable rustc --release --locked --bin driftgate -- -C target-feature=+crt-static -C strip=symbols \
    && cp target/release/driftgate /driftgate

FROM ${RUNTIME_IMAGE} AS certificates
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*

FROM scratch AS small
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /driftgate /usr/local/bin/driftgate
ENV PATH=/usr/local/bin
LABEL org.opencontainers.image.title="driftgate" \
      org.opencontainers.image.description="An admission webhook that annotates or rejects drift from git" \
      org.opencontainers.image.licenses="Apache-2.0"
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/driftgate"]
CMD ["--help"]

FROM certificates AS sources
# ssh refuses to run for a uid with no passwd entry.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 driftgate \
    && useradd --uid 65532 --gid 65532 --no-log-init --create-home --shell /usr/sbin/nologin driftgate \
    && install -d -o driftgate -g driftgate /var/cache/driftgate
COPY --from=helm /usr/bin/helm /usr/local/bin/helm
COPY --from=kustomize /app/kustomize /usr/local/bin/kustomize
COPY --from=build /driftgate /usr/local/bin/driftgate
LABEL org.opencontainers.image.title="driftgate" \
      org.opencontainers.image.description="driftgate with git, ssh, helm and kustomize, for listed sources" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
EXPOSE 8443 8080
# tini reaps the helpers that an interrupted git leaves behind.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/driftgate"]
CMD ["--help"]
